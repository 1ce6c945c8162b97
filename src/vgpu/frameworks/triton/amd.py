"""Triton's AMD driver for a Python without ROCm's PyTorch, from which it takes its device, stream and events."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace

from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

_hip = ctypes.CDLL("libamdhip64.so")
_hip.hipGetErrorString.restype = ctypes.c_char_p


def _call(name: str, *arguments: object) -> None:
    if status := _hip[name](*arguments):
        raise RuntimeError(f"{name}: {_hip.hipGetErrorString(status).decode()}")


class _Event:
    """As much of PyTorch's as the autotuner uses."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._handle = ctypes.c_void_p()
        _call("hipEventCreate", ctypes.byref(self._handle))

    def __del__(self) -> None:
        _hip.hipEventDestroy(self._handle)

    def record(self) -> None:
        _call("hipEventRecord", self._handle, None)

    def elapsed_time(self, end: _Event) -> float:
        milliseconds = ctypes.c_float()
        _call("hipEventElapsedTime", ctypes.byref(milliseconds), self._handle, end._handle)
        return milliseconds.value


class Driver(HIPDriver):  # type: ignore[misc]
    """Launches in the default stream of HIP's current device."""

    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        device = ctypes.c_int()
        _call("hipGetDevice", ctypes.byref(device))
        return device.value

    def set_current_device(self, device: int) -> None:
        _call("hipSetDevice", device)

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_device_interface(self) -> SimpleNamespace:
        return SimpleNamespace(Event=_Event, synchronize=lambda: _call("hipDeviceSynchronize"))

    def get_empty_cache_for_benchmark(self) -> None:
        """No cache of a card changes the times here."""

    def clear_cache(self, cache: None) -> None:
        """There is none."""
