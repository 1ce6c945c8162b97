"""Follows CuPy's memory pools with a memory hook.

A hook holds for one thread. An array that we missed would look like free memory, so each thread gets the hook as it
starts, and one that Python did not start gets it as it first allocates.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable

import cupy
from cupy.cuda import memory, memory_hook, pinned_memory

from .. import pieces

Allocator = Callable[[int], memory.MemoryPointer]
PinnedAllocator = Callable[[int], pinned_memory.PinnedMemoryPointer]


class _Hook(memory_hook.MemoryHook):  # type: ignore[misc]
    name = "vgpu"

    def malloc_postprocess(self, *, mem_ptr: int, size: int, **_: int) -> None:
        pieces.array_allocated(mem_ptr, size)

    # The default argument outlasts the modules, which are cleared while arrays are still being dropped.
    def free_preprocess(self, *, mem_ptr: int, freed: Callable[[int], int] = pieces.freed, **_: int) -> None:
        freed(mem_ptr)


_HOOK = _Hook()


def _hook_thread() -> None:
    memory_hook.get_memory_hooks()[_HOOK.name] = _HOOK


class _Hooking:
    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator

    def __call__(self, size: int) -> memory.MemoryPointer:
        _hook_thread()
        return self.allocator(size)


def _hook_allocators() -> None:
    """The program still gets back the allocator that it set."""
    set_own, get_own = memory.set_allocator, memory.get_allocator

    @functools.wraps(set_own)
    def set_allocator(allocator: Allocator | None = None) -> None:
        is_pools = isinstance(getattr(allocator, "__self__", None), memory.MemoryPool)
        set_own(_Hooking(allocator) if allocator and is_pools else allocator)

    @functools.wraps(get_own)
    def get_allocator() -> Allocator:
        allocator: Allocator = get_own()
        return allocator.allocator if isinstance(allocator, _Hooking) else allocator

    for module in (memory, cupy.cuda):
        module.set_allocator, module.get_allocator = set_allocator, get_allocator
    set_allocator(get_own())


def _hook_new_threads() -> None:
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def hook_and_start(thread: threading.Thread) -> None:
        _hook_thread()
        start(thread)

    threading.Thread._bootstrap_inner = hook_and_start  # type: ignore[attr-defined]


def _allocate_and_tell(allocate: PinnedAllocator, size: int) -> pinned_memory.PinnedMemoryPointer:
    block = allocate(size)
    pieces.array_allocated(block.ptr, block.mem.size)
    return block


def _keep_pinned_pools() -> None:
    """Their blocks are told as pieces that stay, so that they are no leak."""
    set_own = pinned_memory.set_pinned_memory_allocator

    @functools.wraps(set_own)
    def set_allocator(allocator: PinnedAllocator | None = None) -> None:
        is_pools = isinstance(getattr(allocator, "__self__", None), pinned_memory.PinnedMemoryPool)
        set_own(functools.partial(_allocate_and_tell, allocator) if allocator and is_pools else allocator)

    pinned_memory.set_pinned_memory_allocator = cupy.cuda.set_pinned_memory_allocator = set_allocator
    set_allocator(cupy.get_default_pinned_memory_pool().malloc)


def follow_pools() -> None:
    if not hasattr(memory_hook, "get_memory_hooks"):
        return pieces.cannot_follow(f"CuPy {cupy.__version__}")
    _hook_thread()
    _hook_new_threads()
    _hook_allocators()
    _keep_pinned_pools()
