"""A framework that cannot use the GPU, and computes on the CPU unasked."""

from vgpu.api.frameworks.library import frameworks
from vgpu.findings.records import Cause
from vgpu.server.thread import Thread
from vgpu.server.types import Text


@frameworks.entry
def vgpuFellBack(thread: Thread, message: Text) -> None:
    thread.session.findings.add_not_run(Cause.NO_CODE, message or "")
