"""What cuBLAS, cuSOLVER and cuSPARSE share: a handle with a stream, and routines that come in several precisions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, get_args, get_type_hints

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.operands import Array, Computation, host_scalar, matrix, vector
from vgpu.maths.elements import PRECISIONS, Dtype
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles, find_stream
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Long, Out, Passed, Pointer, handle


class Settings:
    def __init__(self) -> None:
        self.stream = 0
        self.modes: defaultdict[str, int] = defaultdict(int)


handles: Handles[Settings] = Handles("library handle")
Handle = Annotated[Settings, handle(handles.find)]
COUNT = "count"  # marks a parameter that has 64 bits in the routines whose names end in _64
Count = Annotated[int, COUNT, Passed("i", "int32_t")]


class Call:
    """One call of a routine. `name` is the routine's without prefix or suffix, such as Sgemm."""

    def __init__(self, thread: Thread, settings: Settings, name: str, dtype: Dtype, wide: bool) -> None:
        self.thread = thread
        self.name = name
        self.dtype = dtype
        self.index_type = np.dtype("i8" if wide else "i4")
        self._settings = settings
        self._on_device = bool(settings.modes["PointerMode"])

    def vector(self, address: int, length: int, step: int) -> Array:
        return vector(address, self.dtype, length, step)

    def matrix(self, address: int, rows: int, columns: int, leading: int, operation: str = "N") -> Array:
        return matrix(address, self.dtype, rows, columns, leading, operation)

    def scalar(self, address: int, dtype: Dtype | None = None) -> Any:
        dtype = self.dtype if dtype is None else dtype
        return Array(address, dtype) if self._on_device else host_scalar(self.thread, address, dtype)

    def result(self, address: int, dtype: Dtype | None = None) -> Array:
        require(address, "the result's pointer is null")
        return Array(address, self.dtype if dtype is None else dtype, written=True, on_host=not self._on_device)

    def compute(self, function: Callable[..., object], *operands: Any, wait: bool = False) -> None:
        Computation(self.thread.site, function, operands).start(find_stream(self.thread, self._settings.stream), wait)


def each(stem: str, letters: str = "SDCZ") -> dict[str, str]:
    return {letter + stem: letter for letter in letters}


def export(
    library: Library,
    function: Callable[..., None],
    names: Mapping[str, tuple[str, str]],
    wide: bool = False,
    kind: type[Call] = Call,
) -> None:
    """The function takes a `kind`, then the C parameters after the handle. A name maps to its stem and precision."""

    def entry(thread: Thread, settings: Settings, *arguments: Any, stem: str, precision: str) -> None:
        function(kind(thread, settings, stem, PRECISIONS[precision], wide), *arguments)

    hints = get_type_hints(function, include_extras=True)
    own = {name: Long if wide and COUNT in get_args(hint) else hint for name, hint in hints.items() if name != "call"}
    entry.__annotations__ = {"thread": Thread, "settings": Handle, **own}
    for name, (stem, precision) in names.items():
        library.entry(name, variant={"stem": stem, "precision": precision})(entry)


def declare_answer(library: Library, names: list[str], position: int, kinds: Sequence[Any], value: int) -> None:
    """For calls that ask how much work space to bring. They take a handle, and `position` more integers or pointers."""

    def entry(thread: Thread, settings: Settings, *arguments: Any) -> None:
        for size in arguments[position:]:
            size.set(value)

    skipped = {f"unused{index}": Pointer for index in range(position)}
    sizes = {f"size{index}": Out[each] for index, each in enumerate(kinds)}  # type: ignore[valid-type]
    entry.__annotations__ = {"thread": Thread, "settings": Handle, **skipped, **sizes, "return": None}
    library.entry(*names)(entry)


def create(thread: Thread, created: Out[Pointer]) -> None:
    thread.context.check()
    created.set(handles.add(thread, Settings()))


def destroy(thread: Thread, settings: Pointer) -> None:
    handles.remove(thread, settings)


def set_stream(thread: Thread, settings: Handle, stream: Pointer) -> None:
    find_stream(thread, stream)
    settings.stream = stream


def get_stream(thread: Thread, settings: Handle, stream: Out[Pointer]) -> None:
    stream.set(settings.stream)


def declare_handle(library: Library, pattern: str, destroy: Callable[..., None] = destroy) -> None:
    """`pattern` makes a function's name, as "cublas{}_v2" does."""
    for name, function in {
        "Create": create,
        "Destroy": destroy,
        "SetStream": set_stream,
        "GetStream": get_stream,
    }.items():
        library.entry(pattern.format(name))(function)  # type: ignore[type-var]


def declare_mode(library: Library, pattern: str, mode: str, values: Callable[[Thread, int], int] | int) -> None:
    """`values` declares what the mode may be, as a `Choice` does. A number stands for all that are below it."""
    accepted = Choice(mode, numbers(range(values))) if isinstance(values, int) else values

    def set_mode(thread: Thread, settings: Settings, value: int) -> None:
        settings.modes[mode] = value

    value = Annotated[int, Passed("i", "int32_t", accepted)]
    set_mode.__annotations__ = {"thread": Thread, "settings": Handle, "value": value, "return": None}
    library.entry(pattern.format(f"Set{mode}"))(set_mode)

    @library.entry(pattern.format(f"Get{mode}"))
    def get_mode(thread: Thread, settings: Handle, value: Out[Int]) -> None:
        value.set(settings.modes[mode])
