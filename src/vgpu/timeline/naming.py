"""What the timeline says of an item of a stream."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.device.host import Trait
from vgpu.device.work.copies import Copy, Fill, Place
from vgpu.device.work.events import Record, Wait
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.operators import Operator
from vgpu.device.work.streams import Work
from vgpu.device.work.tasks import HostFunction
from vgpu.findings.demangle import abridged


class Label(NamedTuple):
    category: str
    name: str
    details: dict[str, object]


def _side(place: Place) -> str:
    return "host" if place.on_host else "device"


def label_of(work: Work) -> Label:
    if isinstance(work, KernelWork):
        shape = work.shape
        sizes = {"grid": str(shape.grid), "block": str(shape.block), "dynamic shared bytes": shape.dynamic_shared}
        return Label("kernel", abridged(work.function.name), sizes)
    if isinstance(work, Copy):
        return Label("copy", f"copy {_side(work.source)} to {_side(work.destination)}", {"bytes": work.extent.size})
    if isinstance(work, Fill):
        return Label("fill", "fill", {"bytes": work.extent.size})
    if isinstance(work, Record):
        return Label("event", "record event", {})
    if isinstance(work, Wait):
        return Label("wait", "wait for event", {})
    if isinstance(work, HostFunction):
        return Label("host function", "host function", {})
    if isinstance(work, Operator):
        return Label("operator", work.site.call, {})
    return Label("library" if Trait.COMPUTED_ON_HOST in work.site.traits else "other", work.site.call, {})
