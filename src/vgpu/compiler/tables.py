"""Collects what the scheduler and the diagnostics need to know about a kernel's code."""

from __future__ import annotations

from typing import Any

from vgpu.ir.addressing import Addressing
from vgpu.ir.module import Source
from vgpu.ir.nodes import Op
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ATOMIC, LOAD, STORE
from vgpu.runtime.state import Action, Site

ACTIONS: dict[Opcode, Action] = {LOAD: Action.READ, STORE: Action.WRITE, ATOMIC: Action.ATOMIC}


class Tables:
    def __init__(self, warp_size: int, local_bytes: int) -> None:
        self.local_bytes = local_bytes  # of a whole warp, in the kernel's own frame
        self.warp_size = warp_size
        self.sources: dict[tuple[Source | None, str], int] = {(None, ""): 0}  # with a trap's message or a service
        self.symbols: dict[str, int] = {}
        self.points: list[dict[str, Any]] = []
        self.sites: list[bytes] = []
        self.patterns: list[int] = []
        self.live: list[bytes] = []
        self._pattern_starts: dict[tuple[int, ...], int] = {}

    def source(self, source: Source | None, detail: str = "") -> int:
        return self.sources.setdefault((source, detail), len(self.sources))

    def symbol(self, name: str) -> int:
        return self.symbols.setdefault(name, len(self.symbols))

    def point(self, **fields: Any) -> int:
        self.points.append(fields)
        return len(self.points) - 1

    def site(self, op: Op, cache: int, offset: int = 0, span: int = 0) -> int:
        addressing = op.attribute(Addressing)
        access, wrap = addressing.access, addressing.wrap
        pattern = (addressing.offsets or (0,) * self.warp_size) + (wrap.offsets if wrap else ())
        if pattern not in self._pattern_starts:
            self._pattern_starts[pattern] = len(self.patterns)
            self.patterns += pattern
        site = Site.pack(
            source=self.source(op.source),
            space=access.space,
            action=ACTIONS[op.code],
            size=access.size,
            alignment=access.alignment or access.size,
            group_shift=(self.warp_size // max(addressing.groups, 1)).bit_length() - 1,
            pattern=self._pattern_starts[pattern],
            cache=cache,
            offset=offset,
            span=span or access.size,
            wrap_scale=wrap.scale if wrap else 0,
        )
        self.sites.append(site)
        return len(self.sites) - 1
