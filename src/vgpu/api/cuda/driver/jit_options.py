"""The options of the just-in-time compiler and the linker, and their logs."""

import contextlib
import enum
import struct
import time
from collections.abc import Iterator

from vgpu.alignment import align_up
from vgpu.device.status import DeviceError, Status, require
from vgpu.errors import InvalidCode, Unsupported
from vgpu.ptx.limits import Limits
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Ref

FEWEST_REGISTERS = 24


class Option(enum.IntEnum):
    MAX_REGISTERS = 0
    THREADS_PER_BLOCK = 1
    WALL_TIME = 2
    INFO_LOG = 3
    INFO_LOG_SIZE = 4
    ERROR_LOG = 5
    ERROR_LOG_SIZE = 6
    TARGET_FROM_CONTEXT = 8
    TARGET = 9
    FALLBACK = 10
    CACHE_MODE = 14
    KEPLER_OPTIMISATIONS = 15
    SYMBOL_NAMES = 17
    SYMBOL_ADDRESSES = 18
    SYMBOL_COUNT = 19
    MIN_BLOCKS = 31
    MAX_THREADS = 32
    OVERRIDE_DIRECTIVES = 33


# These change only the machine code, which vgpu does not make, or the compiler's own work.
_TUNING = (7, 11, 12, 13, 16, 30, 34)
# These apply only to code that CUDA 11 built for link-time optimisation, which is refused as an input.
_FOR_OLD_LTO = range(20, 30)
_OF_WHOLE_LINK = {
    *range(Option.WALL_TIME, Option.ERROR_LOG_SIZE + 1),
    Option.TARGET_FROM_CONTEXT,
    Option.TARGET,
    *range(17, 20),
    *_FOR_OLD_LTO,
}
_ALL = {*Option, *_TUNING, *_FOR_OLD_LTO}
OF_MODULE = Choice("option of the compiler", numbers(_ALL))
OF_LINK = Choice("option of the linker", numbers(_ALL - {Option.FALLBACK}))
OF_INPUT = Choice("option for one input of a link", numbers(_ALL - {Option.FALLBACK} - _OF_WHOLE_LINK))

_CAPABILITIES = (0, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_TARGET = Choice(
    "target", {kind << 16 | each: each for each in _CAPABILITIES for kind in range(3 if each >= 90 else 1)}
)
_CACHE_MODE = Choice("cache mode", numbers(range(3)))
_COMPANIONS = {
    Option.INFO_LOG_SIZE: Option.INFO_LOG,
    Option.ERROR_LOG_SIZE: Option.ERROR_LOG,
    Option.SYMBOL_COUNT: Option.SYMBOL_NAMES,
}


class Options:
    def __init__(
        self,
        thread: Thread,
        count: int = 0,
        names: Ref[Int] | None = None,
        values: int = 0,
        known: Choice[int] = OF_MODULE,
    ) -> None:
        self._client, self._profile = thread.client, thread.system.profile
        listed = [known(thread, name) for name in names.get_many(count)] if names is not None else []
        self._places = {name: values + 8 * index for index, name in enumerate(listed)}
        self._values = {name: thread.client.read_pointer(place) for name, place in self._places.items()}
        for option, companion in _COMPANIONS.items():
            require(companion in listed or option not in listed, f"{option.name} needs {companion.name}")
        for option in (Option.MAX_REGISTERS, Option.THREADS_PER_BLOCK):
            require(self._number(option) or option not in listed, f"{option.name} is 0")
        require(not {Option.THREADS_PER_BLOCK, Option.TARGET} <= set(listed), "a target excludes a number of threads")
        _CACHE_MODE(thread, self._number(Option.CACHE_MODE))
        self.target = _TARGET(thread, self._number(Option.TARGET)) if Option.TARGET in listed else None
        self.is_for_kepler = Option.KEPLER_OPTIMISATIONS in listed
        if self._number(Option.SYMBOL_COUNT):
            raise Unsupported("binding device symbols to host addresses is not supported.")

    def _number(self, option: Option) -> int:
        return self._values.get(option, 0) & 0xFFFFFFFF

    @property
    def _aimed_threads(self) -> int:
        return min(
            align_up(self._number(Option.THREADS_PER_BLOCK), self._profile.warp_size), self._profile.threads_per_block
        )

    def limits(self, base: Limits | None = None) -> Limits:
        """Those of `base` hold where these options say nothing."""
        profile, threads = self._profile, self._number(Option.MAX_THREADS)
        bounds = [
            self._number(Option.MAX_REGISTERS),
            self._aimed_threads and profile.registers_per_block // self._aimed_threads // 8 * 8,
        ]
        registers = min(
            (max(each, FEWEST_REGISTERS) for each in bounds if 0 < each <= profile.registers_per_thread), default=0
        )
        own = Limits(
            registers=registers,
            threads=threads if threads <= profile.threads_per_block else 0,
            resident_blocks=self._number(Option.MIN_BLOCKS),
            override=bool(self._number(Option.OVERRIDE_DIRECTIVES)),
        )
        return Limits._make(first or second for first, second in zip(own, base or own, strict=True))

    def _log(self, buffer: Option, size: Option, text: str) -> None:
        address, room = self._values.get(buffer), self._number(size)
        if address and room:
            self._client.write(address, text.encode()[: room - 1] + b"\0")

    def _answer(self, option: Option, value: bytes) -> None:
        if option in self._places:
            self._client.write(self._places[option], value)

    @contextlib.contextmanager
    def reporting(self, status: Status, writes_back: bool = True) -> Iterator[None]:
        """Fills in the logs and the time for the work inside it."""
        start, problem = time.monotonic(), ""
        try:
            yield
        except InvalidCode as error:
            problem = f"error   : {error}"
            raise DeviceError(status, str(error), tell_user=Option.ERROR_LOG not in self._values) from None
        finally:
            self._log(Option.INFO_LOG, Option.INFO_LOG_SIZE, "")
            self._log(Option.ERROR_LOG, Option.ERROR_LOG_SIZE, problem)
            if writes_back:
                self._answer(Option.INFO_LOG_SIZE, bytes(8))
                self._answer(Option.ERROR_LOG_SIZE, struct.pack("<Q", len(problem)))
                self._answer(Option.WALL_TIME, struct.pack("<f", 1000 * (time.monotonic() - start)))
                self._answer(Option.THREADS_PER_BLOCK, struct.pack("<Q", self._aimed_threads))
