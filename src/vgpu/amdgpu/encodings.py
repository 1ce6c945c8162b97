"""Where each field lies in each instruction encoding, after the microcode formats of AMD's ISA manuals."""

from __future__ import annotations

import functools
from typing import NamedTuple

from vgpu.amdgpu.isa import Isa

Fields = tuple[tuple[str, int, int], ...]  # name, lowest bit, mask


class Encoding(NamedTuple):
    name: str
    size: int  # in bytes, short of a literal or an extension word
    fields: Fields


def parse_fields(text: str) -> Fields:
    """`name@bit` is one bit, and `name@bit:width` several."""
    fields = []
    for item in text.split():
        name, _, place = item.partition("@")
        bit, _, width = place.partition(":")
        fields.append((name, int(bit), (1 << int(width or 1)) - 1))
    return tuple(fields)


_SOURCES = "src0@32:9 src1@41:9 src2@50:9 neg@61:3"
_VOP3 = f"dst@0:8 abs@8:3 opsel@11:4 sdst@8:7 clamp@15 opcode@16:10 omod@59:2 {_SOURCES}"
_VOP3P = f"dst@0:8 neg_hi@8:3 opsel@11:3 opsel_hi2@14 clamp@15 opcode@16:7 opsel_hi@59:2 {_SOURCES}"
_SMEM = "base@0:6 dst@6:7 opcode@18:8 offset@32:21 soffset@57:7"
_DS = "offset@0:16 vaddr@32:8 data@40:8 data1@48:8 dst@56:8"
_FLAT = "opcode@18:7 vaddr@32:8 data@40:8 base@48:7 dst@56:8"
_MUBUF = "offset@0:12 glc@14 vaddr@32:8 data@40:8 base@48:5 soffset@56:8"
_VOPD = "src0@0:9 src1@9:8 opcode@22:4 dst@56:8"
# RDNA4's vector memory. The lowest bit of the cache hint makes an atomic return a value, as `glc` did.
_VMEM = "opcode@14:8 scope@50:2 glc@52 vaddr@64:8 offset@72:24"

# The leading bits, the name, the size and the fields. The first row that fits holds.
_EVERYWHERE = [
    ("101111101", "sop1", 4, "src0@0:8 opcode@8:8 dst@16:7"),
    ("101111110", "sopc", 4, "src0@0:8 src1@8:8 opcode@16:7"),
    ("101111111", "sopp", 4, "immediate@0:16 opcode@16:7"),
    ("1011", "sopk", 4, "immediate@0:16 dst@16:7 opcode@23:5"),
    ("10", "sop2", 4, "src0@0:8 src1@8:8 dst@16:7 opcode@23:7"),
    ("0111111", "vop1", 4, "src0@0:9 opcode@9:8 dst@17:8"),
    ("0111110", "vopc", 4, "src0@0:9 src1@9:8 opcode@17:8"),
    ("0", "vop2", 4, "src0@0:9 src1@9:8 dst@17:8 opcode@25:6"),
    ("111010", "tbuffer", 8, ""),
    ("111100", "image", 8, ""),
]
_RDNA = [
    ("11001100", "vop3p", 8, _VOP3P),
    ("110101", "vop3", 8, _VOP3),
    ("110110", "ds", 8, f"{_DS} gds@17 opcode@18:8"),
]
_BY_GENERATION = {
    9: [
        ("110000", "smem", 8, f"{_SMEM} soffset_enable@14 glc@16 offset_enable@17"),
        ("110100111", "vop3p", 8, _VOP3P),
        ("110100", "vop3", 8, _VOP3),
        ("110110", "ds", 8, f"{_DS} gds@16 opcode@17:8 acc@25"),
        ("110111", "flat", 8, f"{_FLAT} offset@0:13 lds@13 segment@14:2 glc@16 slc@17 sc1@25 acc@55"),
        ("111000", "mubuf", 8, f"{_MUBUF} offen@12 idxen@13 sc1@15 lds@16 slc@17 opcode@18:7 acc@55"),
    ],
    10: [
        *_RDNA,
        ("111101", "smem", 8, f"{_SMEM} dlc@14 glc@16"),
        ("110111", "flat", 8, f"{_FLAT} offset@0:12 dlc@12 lds@13 segment@14:2 glc@16 slc@17"),
        ("111000", "mubuf", 8, f"{_MUBUF} offen@12 idxen@13 dlc@15 lds@16 opcode@18:8 slc@54 tfe@55"),
    ],
    11: [
        *_RDNA,
        ("110010", "vopd", 8, _VOPD),
        ("111101", "smem", 8, f"{_SMEM} dlc@13 glc@14"),
        ("110111", "flat", 8, f"{_FLAT} offset@0:13 dlc@13 glc@14 slc@15 segment@16:2 offen@55"),
        ("111000", "mubuf", 8, f"{_MUBUF} slc@12 dlc@13 opcode@18:8 tfe@53 offen@54 idxen@55"),
    ],
    12: [
        *_RDNA,
        ("110010", "vopd", 8, _VOPD),
        ("111101", "smem", 8, "base@0:6 dst@6:7 opcode@13:6 scope@21:2 offset@32:24 soffset@57:7"),
        ("111011", "flat", 12, f"{_VMEM} base@0:7 segment@24:2 dst@32:8 offen@49 data@55:8"),
        ("110001", "mubuf", 12, f"{_VMEM} soffset@0:7 tfe@22 data@32:8 base@43:5 offen@62 idxen@63"),
        ("110100", "image", 12, ""),
        ("111001", "image", 12, ""),
    ],
}

VOPD_SECOND = parse_fields("opcode@17:5 src0@32:9 src1@41:8 dst@49:7")
MATRIX = parse_fields("cbsz@8:3 abid@11:4 acc@15 acc_sources@59:2 blgp@61:3")
# The extension words, which follow an instruction whose first source names one.
SDWA = parse_fields(
    "src0@0:8 dst_sel@8:3 dst_unused@11:2 clamp@13 omod@14:2 sdst@8:7 sdst_enable@15 "
    "sel0@16:3 sext0@19 neg0@20 abs0@21 scalar0@23 sel1@24:3 sext1@27 neg1@28 abs1@29 scalar1@31"
)
DPP16 = parse_fields(
    "src0@0:8 control@8:9 fetch_inactive@18 bound_control@19 neg0@20 abs0@21 neg1@22 abs1@23 banks@24:4 rows@28:4"
)


@functools.cache
def by_leading_bits(isa: Isa) -> list[Encoding | None]:
    """Indexed by an instruction's top nine bits."""
    table: list[Encoding | None] = [None] * 512
    for prefix, name, size, fields in reversed(_EVERYWHERE + _BY_GENERATION[isa.generation]):
        if name == "flat" and isa.extends_cdna3:
            fields = fields.replace("lds@13", "offen@13")
        span = 1 << (9 - len(prefix))
        start = int(prefix, 2) * span
        table[start : start + span] = [Encoding(name, size, parse_fields(fields))] * span
    return table
