"""Whose GPU is simulated, for a framework that has back ends for both."""

from vgpu.api.frameworks.library import frameworks
from vgpu.server.thread import Thread
from vgpu.server.types import Text


@frameworks.entry
def vgpuVendor(thread: Thread) -> Text:
    return thread.system.profile.vendor
