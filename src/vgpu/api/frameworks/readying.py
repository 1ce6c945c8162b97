"""Uses the seconds that a program spends on importing PyTorch, in which the device process has nothing else to do."""

import importlib

from vgpu.api.frameworks.library import frameworks
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer

_FOR_A_FIRST_TENSOR = (
    *("device.system", "machine.machine", "api.frameworks.operators", "api.frameworks.pieces"),
    *("api.cuda.copies", "api.cuda.devices", "api.cuda.memory", "api.cuda.streams", "api.cuda.graphs.capture"),
    *("api.cuda.images", "api.cuda.driver.contexts", "api.cuda.driver.lookup"),
)


@frameworks.entry(deferred=True)
def vgpuExpectTensors(thread: Thread, unused: Pointer) -> None:
    """It starts no GPU, since the program may yet change which ones it sees."""
    for name in _FOR_A_FIRST_TENSOR:
        importlib.import_module(f"vgpu.{name}")
