"""The options of the Jacobi routines, and what they tell afterwards."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Annotated

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import Call, export
from vgpu.libraries.solver.library import cusolver
from vgpu.maths.elements import Values
from vgpu.maths.jacobi import Outcome
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Int, Out, Pointer, handle

Method = Callable[[Values, float, int], Outcome]
Runner = Callable[[Values], Outcome | None]
_USUAL_SWEEPS = 100
_ENOUGH_SWEEPS = 15  # Jacobi's method converges quadratically


class Options:
    def __init__(self) -> None:
        self.tolerance, self.most_sweeps, self.sorts = 0.0, _USUAL_SWEEPS, True
        self.last: Callable[[], Outcome] | None = None  # None after a batch

    def runner(self, method: Method, like: np.dtype[np.generic], batched: bool, stalls: bool = False) -> Runner:
        """What it gives returns None where LAPACK, which is far quicker, has the same answer.

        With `stalls`, rounding keeps the residual from ever reaching a tolerance far below the precision.
        """
        precision = float(np.finfo(like.name).eps)
        tolerance, most_sweeps = max(self.tolerance, precision), self.most_sweeps
        sorts = self.sorts or not batched
        hopeless = stalls and 0 < self.tolerance < precision / 100
        matters = not sorts or most_sweeps < _ENOUGH_SWEEPS or tolerance > precision**0.5 or hopeless

        def iterate(a: Values) -> Outcome:
            outcome = method(a, tolerance, most_sweeps)
            sweeps = most_sweeps if hopeless and outcome.sweeps else outcome.sweeps
            # A card compares only the counts. For a batch it counts the sweep that finds nothing left to do as well,
            # so it misses a matrix that has not converged.
            counted = sweeps + 1 if batched else sweeps
            return outcome._replace(sweeps=sweeps, failed=counted == most_sweeps)

        def run(a: Values) -> Outcome | None:
            if batched and not matters:
                return None
            outcome = functools.cache(functools.partial(iterate, a.copy()))
            self.last = None if batched else outcome
            return outcome() if matters else None

        self.last = None
        return run


_options: Handles[Options] = Handles("options object of a Jacobi routine")
OptionsHandle = Annotated[Options, handle(_options.find)]


def _both(option: str) -> list[str]:
    return [f"cusolverDnX{method}{option}" for method in ("syevj", "gesvdj")]


@cusolver.entry("cusolverDnCreateSyevjInfo", "cusolverDnCreateGesvdjInfo")
def create(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_options.add(thread, Options()))


@cusolver.entry("cusolverDnDestroySyevjInfo", "cusolverDnDestroyGesvdjInfo")
def destroy(thread: Thread, options: Pointer) -> None:
    _options.remove(thread, options)


@cusolver.entry(*_both("SetTolerance"))
def set_tolerance(thread: Thread, options: OptionsHandle, tolerance: Double) -> None:
    options.tolerance = tolerance


@cusolver.entry(*_both("SetMaxSweeps"))
def set_most_sweeps(thread: Thread, options: OptionsHandle, sweeps: Int) -> None:
    options.most_sweeps = sweeps if sweeps > 0 else _USUAL_SWEEPS


@cusolver.entry(*_both("SetSortEig"))
def set_sorting(thread: Thread, options: OptionsHandle, sorts: Int) -> None:
    options.sorts = bool(sorts)


def _last(call: Call, options: Options) -> Outcome:
    call.compute(lambda: None, wait=True)
    require(options.last, "only a routine for a single matrix tells how it went", Status.NOT_SUPPORTED)
    assert options.last
    with np.errstate(all="ignore"):
        return options.last()


def get_sweeps(call: Call, options: OptionsHandle, sweeps: Out[Int]) -> None:
    sweeps.set(_last(call, options).sweeps)


def get_residual(call: Call, options: OptionsHandle, residual: Out[Double]) -> None:
    residual.set(_last(call, options).residual)


export(cusolver, get_sweeps, dict.fromkeys(_both("GetSweeps"), ("GetSweeps", "D")))
export(cusolver, get_residual, dict.fromkeys(_both("GetResidual"), ("GetResidual", "D")))
