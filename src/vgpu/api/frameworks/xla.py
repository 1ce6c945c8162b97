"""What JAX and TensorFlow ask for. `frameworks/xla.py` has the other side."""

from vgpu.api.cuda.padding import wants_whole_words
from vgpu.api.frameworks.library import frameworks
from vgpu.findings.records import Cause
from vgpu.server.thread import Thread
from vgpu.server.types import Text


@frameworks.entry
def vgpuFellBack(thread: Thread, message: Text) -> None:
    """The framework cannot use the GPU, and computes on the CPU unasked."""
    thread.session.findings.add_not_run(Cause.NO_CODE, message or "")


@frameworks.entry
def vgpuPadAllocations(thread: Thread) -> None:
    wants_whole_words.of(thread).set()
