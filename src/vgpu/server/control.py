"""libvgpu-control.so.1: what a test runner asks of the simulator between two tests."""

from vgpu.server.library import Library
from vgpu.server.thread import Thread

control = Library("vgpu control", {1: "libvgpu-control.so.1"}, preload=False)

_LONGEST_WAIT_SECONDS = 30.0


@control.entry
def vgpuFinishWork(thread: Thread) -> None:
    """Waits for the work that has been submitted, so that all its findings are known."""
    if system := thread.session.started:
        system.finish_work(_LONGEST_WAIT_SECONDS, "a test ended")
        thread.session.refusals.report(system)
        thread.client.flush_output()
        for observer in system.observers:
            observer.work_settled()


@control.entry
def vgpuForgetFaults(thread: Thread) -> None:
    """Clears sticky errors. Unlike a reset, it keeps the memory and modules that fixtures and libraries hold."""
    thread.session.findings.forget()
    if system := thread.session.started:
        for context in system.contexts:
            context.fault = None
            context.fatal_faults_before = context.gpu.injector.faults.fatal_count
