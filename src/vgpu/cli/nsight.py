"""`ncu`: `vgpu ncu` under Nsight Compute's own name, with its way of refusing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.cli import ncu
from vgpu.cli.stand_in import StandInParser
from vgpu.errors import VgpuError

if TYPE_CHECKING:
    from vgpu.machine.machine import Machine


def main(machine: Machine, words: list[str]) -> int:
    parser = StandInParser("ncu", ncu.__doc__)
    ncu.add_arguments(parser)
    try:
        return ncu.main(parser.parse_args(words))
    except VgpuError as error:
        print(f"==ERROR== {error}")
        return 1
