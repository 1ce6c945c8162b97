"""A real NVIDIA card, through its driver's two libraries."""

import ctypes
from typing import Any

from vgpu.errors import VgpuError
from vgpu.profiles.cuda_attributes import NAMES


class Card:
    """Holds the card's primary context, current on this thread, so that a measurement can launch kernels."""

    def __init__(self, index: int) -> None:
        try:
            self.cuda = ctypes.CDLL("libcuda.so.1")
            self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError as error:
            raise VgpuError(f"characterize needs a real NVIDIA card and its driver: {error}") from None
        self.call("cuInit", 0)
        count = self.get("cuDeviceGetCount")
        if not 0 <= index < count:
            raise VgpuError(f"there is no GPU {index}: this machine has {count}. Choose one with --device.")
        self.device = ctypes.c_int()
        self.call("cuDeviceGet", ctypes.byref(self.device), index)
        self.handle = self._management_handle()
        before = self.memory()["used"]
        context = ctypes.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), self.device)
        self.call("cuCtxSetCurrent", context)
        self.context_bytes = max(0, self.memory()["used"] - before)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.cuda, name)(*arguments):
            raise VgpuError(f"{name} failed with CUDA error {status}. Does nvidia-smi show a working card?")

    def get(self, name: str, *arguments: object, kind: Any = ctypes.c_int) -> int:
        """Calls a driver function whose first parameter receives the result."""
        result = kind()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def name(self) -> str:
        text = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", text, len(text), self.device)
        return text.value.decode()

    def attributes(self) -> dict[str, int]:
        """Those that this driver knows."""
        found = {}
        value = ctypes.c_int()
        for number, name in NAMES.items():
            if self.cuda.cuDeviceGetAttribute(ctypes.byref(value), number, self.device) == 0:
                found[name] = value.value
        return found

    def nvml_numbers(self, name: str, *arguments: object, results: int = 1) -> list[int] | None:
        """Calls an NVML function whose last parameters receive unsigned ints. None where the card has no answer."""
        values = [ctypes.c_uint() for _ in range(results)]
        function = getattr(self.nvml, name, None)
        if function is None or function(self.handle, *arguments, *map(ctypes.byref, values)):
            return None
        return [value.value for value in values]

    def nvml_text(self, name: str, *arguments: object) -> str:
        text = ctypes.create_string_buffer(96)
        getattr(self.nvml, name)(*arguments, text, len(text))
        return text.value.decode()

    def memory(self) -> dict[str, int]:
        """nvmlMemory_v2_t, or zeros where the card shares the host's memory."""
        words = (ctypes.c_uint64 * 5)(2 << 24 | 40)
        self.nvml.nvmlDeviceGetMemoryInfo_v2(self.handle, words)
        return dict(zip(("total", "reserved", "free", "used"), words[1:], strict=True))

    def bar1_bytes(self) -> int:
        words = (ctypes.c_uint64 * 3)()
        self.nvml.nvmlDeviceGetBAR1MemoryInfo(self.handle, words)
        return words[0]

    def _management_handle(self) -> ctypes.c_void_p:
        # The two libraries number the cards differently; the bus address is common to both.
        address = ctypes.create_string_buffer(32)
        self.call("cuDeviceGetPCIBusId", address, len(address), self.device)
        handle = ctypes.c_void_p()
        if status := self.nvml.nvmlInit_v2() or self.nvml.nvmlDeviceGetHandleByPciBusId_v2(
            address, ctypes.byref(handle)
        ):
            raise VgpuError(f"NVML cannot open the card (error {status}). Does nvidia-smi show it?")
        return handle
