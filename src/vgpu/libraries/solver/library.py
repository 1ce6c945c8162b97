"""libcusolver, and how its routines are declared and report their failures."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, get_type_hints

import numpy as np

from vgpu.device.status import DeviceError, LibraryError, Status, require
from vgpu.libraries.blas.library import Function
from vgpu.libraries.calls import Call, declare_handle, each, export
from vgpu.libraries.data_types import dtype_of
from vgpu.libraries.operands import Array, vector
from vgpu.libraries.versions import nvidia_library, tell_version
from vgpu.maths.elements import Dtype, Values
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Size

_INVALID, _EXECUTION_FAILED = 3, 6
_RESULTS = {
    **dict.fromkeys((Status.NOT_INITIALIZED, Status.NO_DEVICE, Status.INVALID_HANDLE), 1),
    Status.OUT_OF_MEMORY: 2,
    Status.INVALID_VALUE: _INVALID,
    Status.UNKNOWN: 7,
    Status.NOT_SUPPORTED: 9,
}
_RELEASES = {12: (12, 0, 4), 11: (11, 7, 5)}
WORK_SPACE = 16  # we need none, but callers expect a size that they can allocate

cusolver = nvidia_library("cuSOLVER", _RELEASES, lambda status: _RESULTS.get(status, _EXECUTION_FAILED), "names.txt")
declare_handle(cusolver, "cusolverDn{}")


@cusolver.entry
def cusolverGetVersion(thread: Thread, version: Out[Int]) -> None:
    tell_version(thread, version, _RELEASES, 1000)


def by_kind(real: str, complex_: str) -> dict[str, str]:
    return {**each(real, "SD"), **each(complex_, "CZ")}


def _enumeration(what: str, meanings: Mapping[int, str]) -> Choice[str]:
    """Any other number gives "", for `check` to report."""
    return Choice(what, {**meanings, -1: ""}, otherwise=-1)


Operation = Annotated[str, _enumeration("operation", dict(enumerate("NTC")))]
Side = Annotated[str, _enumeration("side", dict(enumerate("LR")))]
Fill = Annotated[str, _enumeration("fill mode", dict(enumerate("LU")))]
Diagonal = Annotated[str, _enumeration("type of diagonal", dict(enumerate("NU")))]
Problem = Annotated[str, _enumeration("type of eigenproblem", {number: str(number) for number in (1, 2, 3)})]
Job = Annotated[str, _enumeration("job", dict(enumerate("NV")))]
_OTHER_TYPE = np.dtype("V1")  # for each routine to refuse in its own way
_TYPES = {number: dtype_of(number) for number in (0, 1, 4, 5)}
DataType = Annotated[Dtype, Choice("data type", {**_TYPES, -1: _OTHER_TYPE}, otherwise=-1)]


def routine(
    names: Mapping[str, str] | str,
    asked: str = "",
    checked: Callable[..., None] = lambda: None,
    in_bytes: bool = False,
) -> Callable[[Function], Function]:
    """One name is a routine of the 64-bit API.

    `asked` names the parameters of its _bufferSize twin, with * for the place of the sizes. The twin checks little:
    it calls `checked` with the parameters that this names. It tells a size `in_bytes`, or else in elements.
    """
    precisions = {names: "S"} if isinstance(names, str) else names
    one_size = {"size": Out[Size] if in_bytes else Out[Int]}
    sizes = {"on_device": Out[Size], "on_host": Out[Size]} if isinstance(names, str) else one_size

    parameters = asked.replace("*", " ".join(sizes)).split()
    looked_at = list(inspect.signature(checked).parameters)

    def answer(call: Call, *arguments: object) -> None:
        given = dict(zip(parameters, arguments, strict=True))
        checked(*(given[name] for name in looked_at))
        for name in sizes:
            place = given[name]
            assert isinstance(place, Out)
            place.set(WORK_SPACE)

    def declare(function: Function) -> Function:
        exported = {f"cusolverDn{name}": (name, precision) for name, precision in precisions.items()}
        export(cusolver, function, exported, wide=isinstance(names, str))
        if asked:
            hints = get_type_hints(function, include_extras=True) | sizes
            answer.__annotations__ = {name: hints[name] for name in [*parameters, "return"]}
            export(cusolver, answer, {f"{name}_bufferSize": each for name, each in exported.items()})
        return function

    return declare


def infos(address: int, batch: int = 1) -> Array:
    return vector(address, np.dtype("i4"), batch if address else 0).output


def store_infos(statuses: Values, results: Sequence[int]) -> None:
    """`statuses` is empty if the program's pointer is null."""
    statuses[...] = results[: len(statuses)]


def stacked(array: Array, batch: int) -> Array:
    """One after another, with no gap."""
    return array.repeated(batch, array.shape[-1] * array.strides[-1]).output


def tell(call: Call, info: int, value: int, batch: int = 1) -> None:
    call.compute(np.copyto, infos(info, batch), value)


def check(call: Call, info: int, valid: Mapping[int, object], sign: int = -1, status: int = _INVALID) -> None:
    """`valid` says whether each parameter is, by its position. The first that is not goes to `info`, with the sign."""
    for position, right in valid.items():
        if not right:
            tell(call, info, sign * position)
            raise LibraryError(status, f"parameter {position} is not valid")


def refuse_unless(call: Call, info: int, condition: object, reason: str, status: Status = Status.INVALID_VALUE) -> None:
    """For what a card notices only after it has cleared `info`."""
    if not condition:
        tell(call, info, 0)
        raise DeviceError(status, reason)


def holds(leading: int, rows: int) -> bool:
    return leading >= max(rows, 1)


WRONG_TYPES = "the data types are not taken, or do not go together"


def alike(kind: Dtype, *others: Dtype) -> bool:
    """Whether they are one type, and cuSOLVER takes it."""
    return kind != _OTHER_TYPE and all(other == kind for other in others)


def require_sizes(*sizes: int) -> None:
    require(min(sizes) >= 0, "a size is negative")


def reporting(call: Call, info: int, function: Callable[..., int | None], *operands: object) -> None:
    """The function's result, if it has one, goes to `info` on the device."""

    def run(status: Values, *values: object) -> None:
        status[...] = function(*values) or 0

    call.compute(run, infos(info), *operands)


_parameters: Handles[None] = Handles("cuSOLVER parameters object")


@cusolver.entry
def cusolverDnCreateParams(thread: Thread, created: Out[Pointer]) -> None:
    """No call that would set anything in it is offered."""
    created.set(_parameters.add(thread, None))


@cusolver.entry
def cusolverDnDestroyParams(thread: Thread, parameters: Pointer) -> None:
    _parameters.remove(thread, parameters)
