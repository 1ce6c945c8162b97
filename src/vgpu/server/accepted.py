"""Declares which values an enumeration or a set of flags may take, so that nothing unmodelled is accepted in silence.

    StreamFlags = Annotated[int, Flags("stream flags", {1: "cudaStreamNonBlocking"})]
    Side = Annotated[str, Choice("side", {0: "L", 1: "R"})]

A declaration is also a function of the thread and the number, for a structure's field or an attribute's value.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from vgpu.device.status import DeviceError, LibraryError, Status
from vgpu.errors import Unsupported
from vgpu.server.types import Passed

if TYPE_CHECKING:
    from vgpu.server.thread import Thread

# These are plain classes because importing `dataclasses` would slow every program's start.
T = TypeVar("T")


def _refusal(status: Status | int, reason: str) -> Exception:
    return DeviceError(status, reason) if isinstance(status, Status) else LibraryError(status, reason)


class Choice(Generic[T]):
    """One value of an enumeration.

    `modelled` gives what each number means to the entry point. `lacking` names the numbers that a card takes and vgpu
    does not. Any other number fails with `status`, as on a card; where a card takes it for one of the others,
    `otherwise` is that number. `in_library` has the declaration of a library with other numbers, by its title.
    """

    def __init__(
        self,
        what: str,
        modelled: Mapping[int, T],
        lacking: Mapping[int, str] | None = None,
        status: Status | int = Status.INVALID_VALUE,
        otherwise: int | None = None,
        in_library: Mapping[str, Choice[T]] | None = None,
    ) -> None:
        self.what, self.status, self.otherwise = what, status, otherwise
        self.modelled, self.lacking, self.in_library = modelled, lacking or {}, in_library or {}

    def __call__(self, thread: Thread, number: int) -> T:
        if variant := self.in_library.get(thread.binding.entry.library.title):
            return variant(thread, number)
        if number in self.modelled:
            return self.modelled[number]
        if number in self.lacking:
            raise Unsupported(f"the {self.what} {self.lacking[number]} is not supported")
        if self.otherwise is None:
            raise _refusal(self.status, f"{number} is no {self.what}")
        return self.modelled[self.otherwise]

    @property
    def passed(self) -> Passed:
        return Passed("i", "int32_t", self)


class Stored(Choice[int]):
    """An enumeration that a card does not look at until the object that holds it is used."""

    def __call__(self, thread: Thread, number: int) -> int:
        return number


def numbers(values: Iterable[int]) -> dict[int, int]:
    """For a `Choice` whose numbers stand for themselves, such as the members of an IntEnum."""
    return {int(value): value for value in values}


class Flags:
    """Any combination of bits.

    `modelled` and `lacking` name the bits that vgpu honours, and those that only a card does. Any other bit fails with
    `status`, unless a card ignores it, as `others_ignored` says: the entry point then does not see it.
    """

    def __init__(
        self,
        what: str,
        modelled: Mapping[int, str] | None = None,
        lacking: Mapping[int, str] | None = None,
        status: Status | int = Status.INVALID_VALUE,
        others_ignored: bool = False,
        wide: bool = False,  # 64 bits
        in_library: Mapping[str, Flags] | None = None,
    ) -> None:
        self.what, self.status, self.others_ignored, self.wide = what, status, others_ignored, wide
        self.modelled, self.lacking, self.in_library = modelled or {}, lacking or {}, in_library or {}

    def __call__(self, thread: Thread, bits: int) -> int:
        if variant := self.in_library.get(thread.binding.entry.library.title):
            return variant(thread, bits)
        others = bits & ~sum({*self.modelled, *self.lacking})
        if others and not self.others_ignored:
            raise _refusal(self.status, f"{others:#x} is not among the {self.what}")
        for bit, name in self.lacking.items():
            if bits & bit:
                raise Unsupported(f"the flag {name} is not supported")
        return bits & ~others

    @property
    def passed(self) -> Passed:
        return Passed("Q", "uint64_t", self) if self.wide else Passed("I", "uint32_t", self)
