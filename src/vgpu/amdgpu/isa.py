"""The instruction sets that vgpu runs: which processors share one, and the name of each opcode."""

from __future__ import annotations

import functools
import os
import re
from typing import NamedTuple

from vgpu.errors import Unsupported

# Operands are numbered as VOP3 numbers its sources, with the accumulation registers after the vector ones.
VCC, M0, NULL, EXEC, LITERAL, VECTOR, ACCUMULATOR = 106, 124, 125, 126, 255, 256, 512
# The trap registers TTMP7 to TTMP9, in which RDNA4 tells a wave its block's y and z, its own number, and the block's x.
PLACE_REGISTERS = (115, 116, 117)


class Isa(NamedTuple):
    name: str
    generation: int  # 9 for CDNA, then 10 to 12 for RDNA2 to RDNA4
    tables: tuple[str, ...]  # files in opcodes/, each laid over the one before
    processors: str  # a pattern
    generic_target: str  # code for it runs on all of them

    @property
    def is_rdna(self) -> bool:
        return self.generation >= 10

    @property
    def extends_cdna3(self) -> bool:
        return "gfx942" in self.tables


CDNA2 = Isa("CDNA2", 9, ("gfx90a",), "gfx90a", "")
CDNA3 = Isa("CDNA3", 9, ("gfx90a", "gfx942"), "gfx94[0-2]", "gfx9-4-generic")
CDNA4 = Isa("CDNA4", 9, ("gfx90a", "gfx942", "gfx950"), "gfx950", "gfx9-4-generic")
RDNA2 = Isa("RDNA2", 10, ("gfx1030",), "gfx103[0-6]", "gfx10-3-generic")
RDNA3 = Isa("RDNA3", 11, ("gfx1100",), "gfx110[0-3]", "gfx11-generic")
RDNA4 = Isa("RDNA4", 12, ("gfx1200",), "gfx120[01]", "gfx12-generic")
ALL = (CDNA2, CDNA3, CDNA4, RDNA2, RDNA3, RDNA4)


def target_in(triple: str) -> str:
    """Such as gfx90a:xnack-, or nothing. Newer compilers write `unknown` in the field before it, and others nothing."""
    return triple.partition("-amdhsa-")[2].lstrip("-").removeprefix("unknown-")


def find_isa(processor: str) -> Isa | None:
    return next((isa for isa in ALL if re.fullmatch(isa.processors, processor)), None)


def isa_of(processor: str) -> Isa:
    if isa := find_isa(processor):
        return isa
    raise Unsupported(
        f"vgpu does not run the instruction set of {processor} yet. "
        "It runs gfx90a, gfx942, gfx950, gfx1030 to gfx1036, gfx1100 to gfx1103, gfx1200 and gfx1201."
    )


@functools.cache
def opcodes(isa: Isa) -> dict[tuple[str, int], str]:
    """Names by encoding and opcode."""
    names: dict[tuple[str, int], str] = {}
    for table in isa.tables:
        with open(os.path.join(os.path.dirname(__file__), "opcodes", f"{table}.txt")) as file:
            words = [word for line in file if not line.startswith("#") for word in line.split()]
        encoding, opcode = "", 0
        for word in words:
            if word.endswith(":"):
                encoding, opcode = word[:-1], 0
            elif word.isdigit():
                opcode = int(word)
            else:
                names[encoding, opcode] = word
                opcode += 1
    names = {key: name for key, name in names.items() if name != "-"}
    in_vop3 = {"vopc": 0, "vop2": 0x100, "vop1": 0x180 if isa.is_rdna else 0x140}
    for (encoding, opcode), name in list(names.items()):
        if encoding in in_vop3:
            names.setdefault(("vop3", in_vop3[encoding] + opcode), name)
        elif encoding == "flat":
            for segment in ("global", "scratch"):
                names.setdefault((segment, opcode), name.replace("flat", segment, 1))
    return names
