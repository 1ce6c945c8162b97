"""One simulated card, as one program sees it."""

from __future__ import annotations

import os
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.compiler.activity import compiling
from vgpu.device.context import Context
from vgpu.device.injector import Health
from vgpu.device.memory.address_space import HUGE_PAGE, round_up
from vgpu.device.status import DeviceError, Status, require
from vgpu.engine.launch import EngineOptions, Hardware
from vgpu.runtime.codes import Order

if TYPE_CHECKING:
    from vgpu.device.graphs.memory import GraphMemory
    from vgpu.device.system import System
    from vgpu.device.work.pools import MemoryPool
    from vgpu.engine.engine import Engine
    from vgpu.profiles import Profile


class Gpu:
    def __init__(self, system: System, ordinal: int, index: int) -> None:
        self.system = system
        self.ordinal = ordinal  # the program's number for it
        self.index = index  # the machine's
        self.profile: Profile = system.profile
        profile = self.profile
        self.hardware = Hardware(
            profile.capability,
            profile.multiprocessors,
            profile.threads_per_multiprocessor,
            profile.blocks_per_multiprocessor,
            profile.clock_khz // 1000,
        )
        self.peers: set[Gpu] = set()  # those whose memory its kernels may use
        self.pools: tuple[MemoryPool, ...] = ()
        self.contexts: list[Context] = []  # the active ones
        self.health = Health(self)
        self.primary = Context(self)
        self._engine: Engine | None = None
        self._small_bytes = 0
        self._charging = threading.Lock()
        self._starting = threading.Lock()

    @cached_property
    def engine(self) -> Engine:
        """Starts on the first launch, since loading LLVM takes longer than all the rest."""
        settings = self.system.settings
        with self._starting, compiling():
            from vgpu.engine.engine import Engine

            if not self._engine:
                lenient = "out-of-bounds" not in settings.kinds
                tier = {"1": 1, "2": 2}.get(os.environ.get("VGPU_TIER", ""), 0)
                order = Order[settings.scheduler.upper()], settings.scheduler_seed
                options = EngineOptions(settings.threads, settings.unordered, lenient, settings.max_steps, tier, *order)
                engine = Engine(options, self.system.instruments, self.system.supervisor)
                self.system.memory.connect(self, engine)
                self._engine = engine
            return self._engine

    def cancel_kernels(self) -> None:
        if self._engine:
            self._engine.cancel()

    @cached_property
    def graph_memory(self) -> GraphMemory:
        from vgpu.device.graphs.memory import GraphMemory

        return GraphMemory(self)

    @property
    def free_bytes(self) -> int:
        return self.system.membership.free_bytes(self.index)

    def charge(self, size: int) -> None:
        """As on a card, memory is taken in blocks of 2 MiB, which small allocations share."""
        with self._charging:
            growth = self._growth(size)
            if growth and not self.system.membership.reserve(self.index, growth):
                raise DeviceError(Status.OUT_OF_MEMORY, f"{size} bytes were asked for, and {self.free_bytes} are free")
            self._small_bytes += size if size < HUGE_PAGE else 0

    def refund(self, size: int) -> None:
        with self._charging:
            self._small_bytes -= size if size < HUGE_PAGE else 0
            if growth := self._growth(size):
                self.system.membership.release(self.index, growth)

    def _growth(self, size: int) -> int:
        if size >= HUGE_PAGE:
            return size
        return round_up(self._small_bytes + size, HUGE_PAGE) - round_up(self._small_bytes, HUGE_PAGE)

    def add_context(self, context: Context) -> None:
        self.charge(self.profile.board.context_memory_bytes)
        self.contexts.append(context)
        self.system.membership.set_context(self.index, True)

    def remove_context(self, context: Context) -> None:
        self.refund(self.profile.board.context_memory_bytes)
        self.contexts.remove(context)
        self.system.membership.set_context(self.index, bool(self.contexts))
        if not self.contexts:
            self.peers.clear()
            for other in self.system.gpus:
                other.peers.discard(self)
            self._update_visibility()

    def can_access(self, peer: Gpu) -> bool:
        return peer is not self and self.profile.peer_access

    def enable_peer(self, peer: Gpu) -> None:
        require(self.can_access(peer), "the GPUs cannot be peers", Status.PEER_ACCESS_UNSUPPORTED)
        require(peer not in self.peers, "it is enabled already", Status.PEER_ACCESS_ALREADY_ENABLED)
        self.peers.add(peer)
        self._update_visibility()

    def disable_peer(self, peer: Gpu) -> None:
        require(peer in self.peers, "it is not enabled", Status.PEER_ACCESS_NOT_ENABLED)
        self.peers.remove(peer)
        self._update_visibility()

    def _update_visibility(self) -> None:
        self.system.memory.update_visibility(*self.system.memory.allocations())
