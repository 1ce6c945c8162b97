"""Writes a compiler's options on registers and blocks into the kernels, as the directives that they stand for."""

from __future__ import annotations

import re
from typing import NamedTuple

from vgpu.ptx.index import Routine, Unit

_OVERRIDDEN = r"\.(?:{})\s+\d+(?:\s*,\s*\d+)*"


class Limits(NamedTuple):
    """0 leaves each alone."""

    registers: int = 0
    threads: int = 0
    resident_blocks: int = 0
    override: bool = False  # the kernel's own directives give way


def _header(kernel: Routine, limits: Limits) -> str:
    own = kernel.header.directives.keys()
    wanted = {"maxntid": 0 if "reqntid" in own else limits.threads, "minnctapersm": limits.resident_blocks}
    if limits.override or not {"maxntid", "reqntid"} & own:
        wanted["maxnreg"] = limits.registers
    added = {name: value for name, value in wanted.items() if value and (limits.override or name not in own)}
    header = kernel.unit.text[slice(*kernel.header_span)]
    for name, value in added.items():
        header = re.sub(_OVERRIDDEN.format(name), "", header) + f" .{name} {value} "
    return header


def with_limits(text: str, limits: Limits) -> str:
    if limits == Limits():
        return text
    kernels = [each for each in Unit(text).symbols.values() if isinstance(each, Routine) and each.is_kernel]
    pieces, done = list[str](), 0
    for kernel in sorted(kernels, key=lambda each: each.start):
        pieces += text[done : kernel.header_span[0]], _header(kernel, limits)
        done = kernel.header_span[1]
    return "".join([*pieces, text[done:]])
