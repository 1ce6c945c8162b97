"""gesv and gels with their options as objects: cuSOLVER's IRS calls."""

import numpy as np

from sweep.areas._outcomes import answers, work
from sweep.areas._solver import Matrix, general, handle, new_info, solver
from sweep.calling import made
from sweep.cases import sweep
from sweep.results import near

REAL = {"64F": 1203, "32F": 1204, "16F": 1205, "16BF": 1206, "TF32": 1207, "8I": 1201, "AP": 1208}
PRECISIONS = {**REAL, **{f"C{name}": number + 10 for name, number in REAL.items()}, "unset": None, "0": 0}
TYPES = {1203: "f8", 1204: "f4", 1213: "c16", 1214: "c8"}
METHODS = [1102, 1100, 1101, 1103, 1104, 1105, 1106, 1150, 0, None]


def created(kind):
    return made(solver[f"cusolverDnIRS{kind}Create"], destroy=solver[f"cusolverDnIRS{kind}Destroy"])


def solve(
    name, main=1203, low=1204, method=1102, columns=1, most=None, tolerance=None, falls_back=True, pad=1, extra=0
):
    options, report = created("Params"), created("Infos")
    wanted = {
        "SolverMainPrecision": main, "SolverLowestPrecision": low, "RefinementSolver": method, "MaxIters": most,
        "Tol": tolerance,
    }  # fmt: skip
    given = {key: value for key, value in wanted.items() if value is not None}
    refusals = [solver[f"cusolverDnIRSParamsSet{key}"](options, value) for key, value in given.items()]
    refusals += [solver[f"cusolverDnIRSParams{'En' if falls_back else 'Dis'}ableFallback"](options)]
    t, m = TYPES.get(main, "f8"), 5 + extra
    a, b, x = (
        Matrix(general(t, m, 5) + 4 * np.eye(m, 5, dtype=t), pad),
        *(Matrix(general(t, n, columns)) for n in (m, 5)),
    )
    sizes, steps, info = (*[m] * (name == "gels"), 5, columns), np.full((), 77, "i4"), new_info()
    first = solver[f"cusolverDnIRSX{name}_bufferSize"](handle(), options, *sizes, np.zeros((), "u8"))
    status = solver[f"cusolverDnIRSX{name}"](
        handle(), options, report, *sizes, *a, *b, *x, work(), 1 << 26, steps, info
    )
    if status:
        return refusals, first, status, info.get()
    told = [answers(solver[f"cusolverDnIRSInfosGet{key}"], report, kinds="i4") for key in ("Niters", "MaxIters")]
    is_exact = method != 1101 and falls_back and not tolerance
    solution = x.get() if is_exact else near(x.get(), 1e-2)
    kept = np.array_equal(a.get(), a.stored)
    return refusals, first, info.get(), min(int(steps), 0), told[0] == (0, steps), told[1], kept, solution


@sweep("main low", name=["gesv", "gels"], main=PRECISIONS, low=PRECISIONS)
def precisions(name, main, low):
    return solve(name, main, low)


@sweep("name method columns", name=["gesv", "gels"], method=METHODS, columns=[1, 2], pad=[1, -1])
def methods(name, method, columns, pad):
    return solve(name, method=method, columns=columns, pad=pad)


@sweep(
    "most falls_back",
    "tolerance falls_back",
    most=[None, 1, 20, 0, -1],
    tolerance=[None, 1e-3, 1e-30, -1.0],
    falls_back=[True, False],
)
def limits(most, tolerance, falls_back):
    return solve("gesv", most=most, tolerance=tolerance, falls_back=falls_back)


@sweep("falls_back method", falls_back=[True, False], method=[1102, 1101])
def least_squares(falls_back, method):
    return solve("gels", extra=2, falls_back=falls_back, method=method, most=7)


@sweep(most=[None, 7], inner=[3, 60, 0])
def options(most, inner):
    own = created("Params")
    return (
        most and solver.cusolverDnIRSParamsSetMaxIters(own, most),
        solver.cusolverDnIRSParamsSetMaxItersInner(own, inner),
        solver.cusolverDnIRSParamsSetSolverPrecisions(own, 1203, 1204),
        answers(solver.cusolverDnIRSParamsGetMaxIters, own, kinds="i4"),
    )


@sweep(call=["ParamsDestroy", "InfosDestroy", "ParamsEnableFallback", "InfosGetNiters"])
def null_object(call):
    return solver[f"cusolverDnIRS{call}"](None, np.zeros(1, "i4"))
