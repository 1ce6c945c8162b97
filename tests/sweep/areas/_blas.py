"""Makes the cases of a cuBLAS routine from the names of its parameters."""

import ctypes
import functools
import os
import tempfile

import numpy as np

from sweep.areas._typed import COMPUTE, TYPES, Memory, drawn, shown, typed
from sweep.calling import Library, after_case, made, must
from sweep.cases import sweep

blas = Library("libcublas.so.13")
PRECISIONS = {"S": "32F", "D": "64F", "C": "C32F", "Z": "C64F", "H": "16F"}
_OPERATIONS, _LEADING, _STEPS = [0, 1, 2, 3, -1, 4], [5, 3, 2, 1, 0], [1, 2, -2, 0]
_FACTORS = {"0": 0, "1": 1, "nan": np.nan, "null": None}
_AXES = {
    **dict.fromkeys(("op", "ta", "tb"), _OPERATIONS),
    **dict.fromkeys(("lda", "ldb", "ldc"), _LEADING),
    **dict.fromkeys(("incx", "incy"), _STEPS),
    **dict.fromkeys(("sa", "sb", "sx"), (24, 0, 3)),
    **dict.fromkeys(("sc", "sy"), (24, 22)),
    **dict.fromkeys(("side", "diag"), (0, 1, -1, 2)),
    **dict.fromkeys(("kl", "ku", "band"), (1, 0, 2, -1)),
    "fill": [0, 1, 2, -1, 3],
    "m": [3, 1, 0, -1],
    "n": [4, 1, 0, -1],
    "k": [2, 0, -1],
    "algo": [-1, 0, 23, 24, 98, 99, 115, 116, 999, -2],
    "batch": [2, 1, 0, -1],
    "alpha": {"any": 3.5 - 2j, **_FACTORS},
    "beta": {"any": -1.5 + 1j, **_FACTORS},
    "c": {"any": 0.625, "1": 1},
    "s": {"any": 0.75 + 0.5j, "0": 0},
}
_SCALARS, _ARRAYS = ("alpha", "beta", "c", "s"), ("A", "B", "C", "x", "y")
_LENGTH, _BATCH = 24, 2
# Where a matrix with the usual leading dimension is given a special value.
_PARTS = {"": slice(None), "upper": [5, 10, 11, 15, 16, 17], "diagonal": [0, 6, 12, 18], "third": [2]}


@functools.cache
def handle():
    return made(blas.cublasCreate_v2)


def set_mode(name, value):
    """Until the case ends."""
    must(blas[f"cublasSet{name}"](handle(), value))
    after_case.callback(blas[f"cublasSet{name}"], handle(), 0)


@functools.cache
def _output():
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    os.dup2(file.fileno(), 1)
    return file, ctypes.CDLL(None).fflush


def with_complaint(call, *arguments):
    """The status, and what the library printed."""
    file, flush = _output()
    start = file.tell()
    status = call(*arguments)
    flush(None)
    return status, os.pread(file.fileno(), 1000, start)


def each(stem, letters="SDCZ", wide=True):
    """Routines' names, with their precisions."""
    return {letter + stem + end: PRECISIONS[letter] for end in ["", "_64"][: 1 + wide] for letter in letters}


def widened(names):
    return names | {f"{name}_64": kind for name, kind in names.items()}


def _kind_of(name, precision, given):
    if f"{name}_type" in given:
        return given[f"{name}_type"]
    if "compute" in given and name in _SCALARS:
        return "C" * given["C_type"].startswith("C") + (given["compute"][:3] if given["compute"] in COMPUTE else "32F")
    return given.get({"beta": "alpha_type", "s": "c_type"}.get(name), precision)


def _operand(kind, name, length, special):
    """`special` is such as "A nan upper"."""
    values = drawn(kind, length)
    names, value, part = [*special.split(), "", "", ""][:3]
    if name in names.split(",") and value != "null":
        values[_PARTS[part]] = complex(float(value), float(value))
    return typed(kind, values)


def invoke(routine, precision, signature, on_device=0, special="", inputs=None, **given):
    """Gives the status, what was printed, and the outputs.

    In the signature, * marks an output, [] an array of pointers, and ' a real number among complex ones.
    """
    memory, arguments, outputs, on_host = Memory(), [], [], []
    count = _BATCH if "batch" in signature else 1
    for word in signature.split():
        name = word.strip("*[]'")
        kind = _kind_of(name, precision, given).removeprefix("C" if "'" in word else "")
        value = given.get(name)
        if name in _ARRAYS:
            array = typed(kind, inputs[name]) if inputs else _operand(kind, name, _LENGTH * count, special)
            value = memory.place(name, array)
            if "[]" in word:
                value = memory.place(word, np.array([value + i * array.nbytes // count for i in range(count)], "u8"))
            value = None if special.endswith("null") and name in special.split()[0].split(",") else value
        elif name in ("result", "index"):
            array = typed(kind, [77]) if name == "result" else np.full(2, 77, "i4")
            value = memory.place(name, array) if on_device else array
            (outputs if on_device else on_host).append(name if on_device else array)
        elif name in _SCALARS and value is not None:
            array = np.append(typed(kind, [value]).view("u1"), np.zeros(16, "u1"))
            value = memory.place(name, array) if on_device else array
        elif name == "compute":
            value = COMPUTE.get(value or precision) or int(value)
        elif name.endswith("_type"):
            value = TYPES[value or precision]
        if "*" in word:
            outputs.append(name)
        arguments.append(value)
    memory.upload()
    if on_device:
        set_mode("PointerMode_v2", 1)
    status, complaint = with_complaint(blas[f"cublas{routine}"], handle(), *arguments)
    return status, complaint, *memory.download(outputs), *on_host


def declare(title, routines, signature, *crossed, fixed=None, **axes):
    """Sweeps each parameter over its usual values, unless `axes` has others or it is `fixed`.

    An axis `types` gives all the type parameters at once, in their order.
    """
    names = [word.strip("*[]'") for word in signature.split()]
    type_names = [name for name in names if name == "compute" or name.endswith("_type")]
    fixed = fixed or {}
    usual = {name: _AXES[name] for name in names if name in _AXES and name not in fixed}

    def case(routine, types="", **given):
        kinds = dict(zip(type_names, types.split(), strict=False))
        status, complaint, *outputs = invoke(routine, routines[routine], signature, **{**fixed, **kinds, **given})
        return status, complaint, *map(shown, outputs)

    case.__name__ = title
    sweep(*crossed, routine=list(routines), **(usual | axes))(case)


def usual(signature, **changed):
    """Each parameter's ordinary value, for the sweeps that vary only a few."""
    names = [word.strip("*[]'") for word in signature.split()]
    firsts = {name: _AXES[name] for name in names if name in _AXES}
    return {name: next(iter(v.values() if isinstance(v, dict) else v)) for name, v in firsts.items()} | changed


def family(title, routines, signature, specials=(), crossed=(), **axes):
    """The cases of a routine that comes in several precisions: its edges, its modes, and NaNs in its operands."""
    names = [word.strip("*[]'") for word in signature.split()]
    has_scalars = {"alpha", "c", "result", "index"} & set(names)
    declare(title, routines, signature, *crossed, **({"on_device": [0, 1]} if has_scalars else {}), **axes)

    # The last of the routines of each kind: complex double precision, where there is one.
    last = dict([*{name: kind for name, kind in routines.items() if not name.endswith("_64")}.items()][-1:])
    valid = {"op": [0, 1, 2], "ta": [0, 1, 2], "tb": [0, 1, 2], "fill": [0, 1], "side": [0, 1], "diag": [0, 1]}
    modes = {name: values for name, values in valid.items() if name in names}
    if modes:
        fixed = {name: value for name, value in usual(signature).items() if name not in modes}
        declare(f"{title}_modes", last, signature, " ".join(modes), fixed=fixed, **modes)
    if specials:
        factors = {name: {"any": usual(name)[name], "0": 0} for name in ("alpha", "beta") if name in names}
        varied = {**factors, **({"on_device": [0, 1]} if factors else {})}
        varied |= {"diag": [0, 1]} if "diag" in names else {}
        fixed = {name: value for name, value in usual(signature).items() if name not in varied}
        groups = [f"special on_device {name}" for name in factors] + [f"routine special {name}" for name in factors]
        groups += ["special diag"] * ("diag" in names) + ["routine special"]
        ends = dict([next(iter(routines.items())), *last.items()])
        declare(f"{title}_specials", ends, signature, *groups, fixed=fixed, special=list(specials), **varied)


def without_factors(title, routines, signature, nulls):
    """With alpha = 0, the operands that it scales are null."""
    fixed = usual(signature, alpha=0, special=f"{nulls} null")
    declare(f"{title}_null", dict([next(iter(routines.items()))]), signature, fixed=fixed, on_device=[0, 1])
