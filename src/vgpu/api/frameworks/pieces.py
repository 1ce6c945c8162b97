"""What a framework's pool hands out and takes back. docs/checks-tensors.md says what is checked with it."""

from vgpu.api.frameworks.library import frameworks
from vgpu.findings.records import Cause
from vgpu.messages import say
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size, Text


@frameworks.entry("vgpuArrayAllocated", logged=True, variant={"noun": "array"})
@frameworks.entry("vgpuTensorAllocated", logged=True, variant={"noun": "tensor"})
def piece_allocated(thread: Thread, address: Pointer, size: Size, *, noun: str) -> None:
    if system := thread.session.started:
        system.memory.pieces.allocate(address, size, noun, thread.python_stack, bool(system.captures))


@frameworks.entry(logged=True)
def vgpuPieceFreed(thread: Thread, address: Pointer) -> None:
    if system := thread.session.started:
        system.memory.pieces.free(address, thread.python_stack)


@frameworks.entry(logged=True)
def vgpuPoolServesGraphs(thread: Thread, address: Pointer) -> None:
    """The program is going to use freed pieces of the allocation that holds this address."""
    if system := thread.session.started:
        system.memory.pieces.give_to_graphs(address)


@frameworks.entry
def vgpuCannotFollowPool(thread: Thread, framework: Text) -> None:
    message = (
        f"cannot follow the allocator of {framework}, so memory is checked only by the large blocks that it caches, "
        "and not tensor by tensor. docs/checks-tensors.md lists the versions that are known to work."
    )
    if thread.session.settings.asks_for_checks:
        thread.session.findings.add_not_run(Cause.UNCHECKED, message)
    else:
        say(message)
