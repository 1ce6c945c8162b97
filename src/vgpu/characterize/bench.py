"""Times work on a real card."""

import ctypes
import statistics
import time
from collections.abc import Callable

from vgpu.characterize import probes
from vgpu.characterize.card import Card

BUFFER_BYTES = 1 << 30
_TRIALS, _HOST_TRIALS = 5, 100
_MAX_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
Action = Callable[[], object]


class Bench:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._functions: dict[str, ctypes.c_void_p] = {}
        self._data = ctypes.c_uint64(card.get("cuMemAlloc_v2", ctypes.c_size_t(BUFFER_BYTES), kind=ctypes.c_uint64))
        self._events = [self._handle("cuEventCreate", 0) for _ in range(2)]
        self._delay = self.launcher(probes.shared_chase(), 1, 1, (1 << 16, 0, 0, 0))
        self.clear()

    def _handle(self, name: str, *arguments: object) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._card.get(name, *arguments, kind=ctypes.c_void_p))

    def clear(self) -> None:
        """Also leaves none of the buffer's start in L2."""
        self._card.call("cuMemsetD8_v2", self._data, 0, ctypes.c_size_t(BUFFER_BYTES))

    def launcher(self, ptx: str, blocks: int, threads: int, numbers: tuple[int, ...] = (), shared: int = 0) -> Action:
        if ptx not in self._functions:
            module = self._handle("cuModuleLoadData", ptx.encode())
            self._functions[ptx] = self._handle("cuModuleGetFunction", module, b"probe")
        function = self._functions[ptx]
        if shared:
            self._card.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, shared)
        values = [self._data, *map(ctypes.c_uint32, numbers)]
        pointers = (ctypes.c_void_p * len(values))(*(ctypes.cast(ctypes.pointer(v), ctypes.c_void_p) for v in values))
        shape = (blocks, 1, 1, threads, 1, 1, shared)
        return lambda kept=values: self._card.call("cuLaunchKernel", function, *shape, None, pointers, None)  # type: ignore[misc]

    def time_ns(self, action: Action, repeats: int = 1, cold: bool = False) -> float:
        """The time between two events. All is queued behind a slow kernel, so the host's speed does not count."""
        start, stop = self._events
        times = []
        for _ in range(_TRIALS):
            if cold:
                self.clear()
            self._delay()
            self._card.call("cuEventRecord", start, None)
            for _ in range(repeats):
                action()
            self._card.call("cuEventRecord", stop, None)
            self._card.call("cuEventSynchronize", stop)
            times.append(self._card.get("cuEventElapsedTime", start, stop, kind=ctypes.c_float) * 1e6)
        return statistics.median(times)

    def step_ns(
        self,
        ptx: str,
        blocks: int,
        threads: int,
        steps: int,
        span: int = 4,
        stride: int = 4,
        scatter: int = 1,
        cold: bool = False,
    ) -> float:
        """What one more step of a probe's loop adds. Its addresses lie `stride` apart, and wrap after `span` bytes."""
        short, long = (
            self.time_ns(self.launcher(ptx, blocks, threads, (count, span // stride - 1, stride, scatter)), cold=cold)
            for count in (steps, 3 * steps)
        )
        return (long - short) / (2 * steps)

    def host_ns(self, action: Action, wait: bool = False) -> float:
        """The host's time for an action on an idle card. With `wait`, until the card has finished too."""
        times = []
        for _ in range(_HOST_TRIALS):
            self._card.call("cuCtxSynchronize")
            began = time.perf_counter_ns()
            action()
            if wait:
                self._card.call("cuCtxSynchronize")
            times.append(time.perf_counter_ns() - began)
        return statistics.median(times)
