"""Collects what the scheduler and the diagnostics need to know about a kernel's code."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from vgpu.compiler.linear_code import Layout
from vgpu.ir.addressing import Addressing
from vgpu.ir.module import Source
from vgpu.ir.nodes import Function, Kernel, Node, Op
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ATOMIC, LOAD, STORE
from vgpu.runtime.state import Action, LiveSlot, Point, Reason, Site

ACTIONS: dict[Opcode, Action] = {LOAD: Action.READ, STORE: Action.WRITE, ATOMIC: Action.ATOMIC}


@functools.cache
def _live_slot(offset: int, bits: int, uniform: bool) -> bytes:
    return LiveSlot.pack(offset=offset, bits=bits, uniform=uniform)


class PointPlan:
    """A `Point` whose function has no frame yet."""

    def __init__(
        self, function: Function, reason: Reason = Reason.START, source: int = 0, rest: int = 0, detail: int = 0
    ) -> None:
        self.function = function
        self.fields = {"reason": reason, "source": source, "rest": rest, "detail": detail}

    def pack(self, layout: Layout) -> bytes:
        return Point.pack(**self.fields, **layout._asdict(), local_bytes=self.function.local_bytes)


class Tables:
    def __init__(self, kernel: Kernel) -> None:
        self.warp_size = kernel.warp_size
        self.local_bytes = kernel.functions[0].local_bytes * kernel.warp_size  # of a whole warp, in the first frame
        self.has_full_warps = kernel.has_full_warps
        self.local_unit = 0  # see `Code`
        self.sources: dict[tuple[Source | None, str], int] = {(None, ""): 0}  # with a trap's message or a service
        self.symbols: dict[str, int] = {}
        self.points = [PointPlan(function) for function in kernel.functions]
        self.first_points = {function: number for number, function in enumerate(kernel.functions)}
        self.sites: list[bytes] = []
        self.patterns: list[int] = []
        self.live: list[bytes] = []
        self._pattern_starts: dict[tuple[int, ...], int] = {}

    def source(self, source: Source | None, detail: str = "") -> int:
        return self.sources.setdefault((source, detail), len(self.sources))

    def symbol(self, name: str) -> int:
        return self.symbols.setdefault(name, len(self.symbols))

    def point(self, plan: PointPlan) -> int:
        self.points.append(plan)
        return len(self.points) - 1

    def note_live(self, point: int, nodes: Iterable[Node]) -> None:
        """Once they have their slots."""
        slots = sorted((node.slot, node.bits, node.uniform) for node in nodes)
        self.points[point].fields.update(live=len(self.live), live_count=len(slots))
        self.live += [_live_slot(*slot) for slot in slots]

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
            alignment=access.required_alignment,
            group_shift=(self.warp_size // max(addressing.groups, 1)).bit_length() - 1,
            pattern=self._pattern_starts[pattern],
            cache=cache,
            pointer=access.pointer + 1,
            offset=offset,
            span=span or access.size,
            wrap_scale=wrap.scale if wrap else 0,
        )
        self.sites.append(site)
        return len(self.sites) - 1
