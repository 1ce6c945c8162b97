"""Turns machine code into instructions whose fields mean the same in every generation."""

from __future__ import annotations

import re
from typing import NamedTuple

from vgpu.amdgpu import encodings
from vgpu.amdgpu.encodings import Fields
from vgpu.amdgpu.isa import ACCUMULATOR, CDNA2, EXEC, LITERAL, M0, NULL, VCC, VECTOR, Isa, opcodes
from vgpu.ir.folding import signed

_DPP8, _DPP8_FETCHING_INACTIVE, _SDWA, _DPP16 = 233, 234, 249, 250
_NO_BASE = 0x7F
_WHOLE_WORD = 6  # see `Sdwa`
_WRITES_CARRY = re.compile(r"_co_|div_scale|mad_[iu]64")
_ACCUMULATES = re.compile(r"_f?mac_|dot\dc_|dot2acc")
WRITE_SCALARS = ("v_readlane_b32", "v_readfirstlane_b32", "v_s_")  # how the names of such vector instructions start
_FLAT_OFFSET_BITS = {9: 13, 10: 12, 11: 13, 12: 24}  # by generation
_SEGMENTS = ("flat", "scratch", "global", "reserved")


class Sdwa(NamedTuple):
    """Which part of a word each operand is: 0 to 3 a byte, 4 or 5 a half, 6 all."""

    selects: tuple[int, int, int]
    sign_extends: tuple[int, int, int]
    dst_select: int
    dst_unused: int  # the rest of the destination: 0 zeros, 1 the sign, 2 as it was


class Dpp(NamedTuple):
    """How the first source moves between lanes."""

    control: int
    of_eight: bool = False  # `control` holds three bits for each of eight lanes
    fetch_inactive: int = 0
    bound_control: int = 1  # a lane with no source reads 0; otherwise it is switched off
    rows: int = 15
    banks: int = 15


class Instruction:
    """A field that the encoding lacks keeps its default. Registers are numbered as in `isa.py`."""

    name = encoding = ""
    address = size = opcode = 0
    dst = src0 = src1 = src2 = sdst = literal = immediate = 0
    # Vector modifiers, most with one bit for each source.
    abs = neg = neg_hi = opsel = opsel_hi = opsel_hi2 = clamp = omod = 0
    cbsz = abid = blgp = acc = acc_sources = 0
    sdwa: Sdwa | None = None
    dpp: Dpp | None = None
    second: Instruction | None = None  # the other half of a dual-issue pair
    scales: Instruction | None = None  # the first two words of a scaled MFMA
    # Memory. `base` is the first scalar register of an address or of a buffer's descriptor.
    base = soffset = NULL
    vaddr = data = data1 = offset = segment = 0
    offen = idxen = soffset_enable = offset_enable = 0  # `offen`: the vector address counts
    glc = slc = dlc = sc1 = lds = gds = tfe = 0
    scope = 0  # RDNA4's, from the compute unit up to the system
    parts: tuple[str, ...] = ()  # the names of the instructions that it stands for, if there are several

    @property
    def sources(self) -> tuple[int, int, int]:
        return self.src0, self.src1, self.src2

    @property
    def end(self) -> int:
        return self.address + self.size


class Undecodable(Exception):
    """The text says what stands at the address."""


def _extract(fields: Fields, bits: int) -> dict[str, int]:
    return {name: (bits >> shift) & mask for name, shift, mask in fields}


class Decoder:
    def __init__(self, isa: Isa, code: bytes | memoryview, start: int = 0) -> None:
        """`start` is the address of the code's first byte."""
        self._isa = isa
        self._code = code
        self._start = start
        self._encodings = encodings.by_leading_bits(isa)
        self._names = opcodes(isa)

    def decode(self, address: int) -> Instruction:
        bits = self._word(address)
        encoding = self._encodings[bits >> 23]
        if encoding is None:
            raise Undecodable(f"{bits:#010x}, which is no {self._isa.name} instruction")
        if not encoding.fields:
            raise Undecodable(f"an instruction of the {encoding.name} family")
        for offset in range(4, encoding.size, 4):
            bits |= self._word(address + offset) << (8 * offset)
        i = self._named(encoding.name, encoding.fields, bits)
        i.address, i.size = address, encoding.size
        if i.encoding.startswith("sop"):
            self._finish_scalar(i)
        elif i.encoding == "vopd":
            self._finish_dual(i, bits)
        elif i.encoding.startswith("vop"):
            self._finish_vector(i, bits)
        else:
            self._finish_memory(i)
        return self._with_scales(i) if i.name == "v_mfma_ld_scale_b32" else i

    def _with_scales(self, scales: Instruction) -> Instruction:
        i = self.decode(scales.end)
        if not i.name.endswith("f8f6f4") or i.scales:
            raise Undecodable(f"{scales.name} before {i.name}")
        i.name, i.scales = i.name.replace("mfma", "mfma_scale"), scales
        i.address, i.size = scales.address, scales.size + i.size
        return i

    def _word(self, address: int) -> int:
        offset = address - self._start
        if not 0 <= offset <= len(self._code) - 4:
            raise Undecodable("the end of the code")
        return int.from_bytes(self._code[offset : offset + 4], "little")

    def _take_word(self, i: Instruction) -> int:
        i.size += 4
        return self._word(i.end - 4)

    def _named(self, encoding: str, fields: Fields, bits: int) -> Instruction:
        i = Instruction()
        i.__dict__ = _extract(fields, bits)
        i.encoding = _SEGMENTS[i.segment] if encoding == "flat" else encoding
        i.name = self._names.get((i.encoding, i.opcode), "")
        if not i.name:
            raise Undecodable(f"{i.encoding} opcode {i.opcode} of {self._isa.name}")
        return i

    def _scalar(self, operand: int) -> int:
        """RDNA3 swapped the numbers of M0 and NULL."""
        return operand ^ 1 if self._isa.generation >= 11 and operand in (M0, NULL) else operand

    def _finish_scalar(self, i: Instruction) -> None:
        if i.name == "s_set_gpr_idx_on":
            i.immediate, i.src1 = i.src1, 0
        i.dst, i.src0, i.src1 = self._scalar(i.dst), self._scalar(i.src0), self._scalar(i.src1)
        _add_implied_sources(i)
        if LITERAL in i.sources or i.name == "s_setreg_imm32_b32":
            i.literal = self._take_word(i)

    def _finish_dual(self, i: Instruction, bits: int) -> None:
        second = i.second = self._named("vopd", encodings.VOPD_SECOND, bits)
        second.dst = (second.dst << 1) | (~i.dst & 1)  # one destination is even and the other odd
        for half in (i, second):
            half.dst += VECTOR
            half.src0, half.src1, half.src2 = self._scalar(half.src0), half.src1 + VECTOR, VCC
            _add_implied_sources(half)
        if LITERAL in i.sources + second.sources:
            i.literal = second.literal = self._take_word(i)

    def _finish_vector(self, i: Instruction, bits: int) -> None:
        if i.encoding == "vop3p":
            i.opsel_hi |= i.opsel_hi2 << 2
        elif i.encoding != "vop3":
            i.src1, i.src2, i.sdst = i.src1 + VECTOR, VCC, VCC
        elif _WRITES_CARRY.search(i.name):
            i.abs = i.opsel = 0
        elif i.name.startswith("v_cmp"):
            i.sdst = i.dst
        elif i.name.startswith("v_bitop3"):  # its truth table lies in the place of the modifiers
            i.immediate, i.omod, i.abs, i.neg = (i.omod << 6) | (i.abs << 3) | i.neg, 0, 0, 0
        if i.src0 == _SDWA and self._isa.generation < 11 and i.size == 4:
            self._add_sdwa(i)
        elif i.src0 == _DPP16 or (i.src0 in (_DPP8, _DPP8_FETCHING_INACTIVE) and self._isa.is_rdna):
            self._add_dpp(i)
        i.src0, i.src1, i.src2, i.sdst = map(self._scalar, (*i.sources, i.sdst))
        i.dst = self._scalar(i.dst) if i.name.startswith(WRITE_SCALARS) else i.dst + VECTOR
        if i.name.startswith(("v_mfma", "v_smfmac", "v_accvgpr")) and "ld_scale" not in i.name:
            _use_accumulators(i, bits)
        _add_implied_sources(i)
        if LITERAL in i.sources:
            i.literal = self._take_word(i)

    def _add_sdwa(self, i: Instruction) -> None:
        word = _extract(encodings.SDWA, self._take_word(i))
        _take_modifiers(i, word)
        i.src0 = word["src0"] + (0 if word["scalar0"] else VECTOR)
        i.src1 -= VECTOR if word["scalar1"] else 0
        i.sdwa = Sdwa(
            selects=(word["sel0"], word["sel1"], _WHOLE_WORD),
            sign_extends=(word["sext0"], word["sext1"], 0),
            dst_select=word["dst_sel"],
            dst_unused=word["dst_unused"],
        )
        if i.encoding != "vopc":
            i.clamp, i.omod = word["clamp"], word["omod"]
        elif word["sdst_enable"]:
            i.sdst = word["sdst"]

    def _add_dpp(self, i: Instruction) -> None:
        is_short, bits = i.size == 4, self._take_word(i)
        word = _extract(encodings.DPP16, bits)
        if i.src0 == _DPP16:
            fetches = word["fetch_inactive"] if self._isa.is_rdna else 0
            i.dpp = Dpp(
                control=word["control"],
                fetch_inactive=fetches,
                bound_control=word["bound_control"],
                rows=word["rows"],
                banks=word["banks"],
            )
            if is_short:
                _take_modifiers(i, word)
        else:
            i.dpp = Dpp(control=bits >> 8, of_eight=True, fetch_inactive=i.src0 == _DPP8_FETCHING_INACTIVE)
        i.src0 = word["src0"] + VECTOR

    def _finish_memory(self, i: Instruction) -> None:
        if i.encoding == "smem":
            self._finish_scalar_memory(i)
            return
        registers = ACCUMULATOR if i.acc else VECTOR
        i.vaddr, i.data, i.data1, i.dst = i.vaddr + VECTOR, i.data + registers, i.data1 + registers, i.dst + registers
        if i.encoding == "mubuf":
            i.base, i.dst, i.soffset = 4 * i.base, i.data, self._scalar(i.soffset)
        elif i.encoding != "ds":
            self._finish_flat(i)

    def _finish_scalar_memory(self, i: Instruction) -> None:
        i.base *= 2
        i.dst, i.soffset = self._scalar(i.dst), self._scalar(i.soffset)
        i.offset = signed(i.offset, 24 if self._isa.generation == 12 else 21)
        if not self._isa.is_rdna:
            if not i.soffset_enable:
                i.soffset = NULL if i.offset_enable else i.offset & 0x7F
            if not i.offset_enable:
                i.offset = 0

    def _finish_flat(self, i: Instruction) -> None:
        older, base = self._isa is CDNA2 or self._isa.generation == 10, self._scalar(i.base)
        if i.encoding != "scratch":
            i.offen = 1
        elif older:
            i.offen = base == (NULL if self._isa.is_rdna else _NO_BASE)
        i.base = NULL if i.encoding == "flat" or base >= EXEC else base
        if i.encoding != "flat" or self._isa.generation == 12:
            i.offset = signed(i.offset, _FLAT_OFFSET_BITS[self._isa.generation])


def _take_modifiers(i: Instruction, word: dict[str, int]) -> None:
    i.neg, i.abs = word["neg0"] | (word["neg1"] << 1), word["abs0"] | (word["abs1"] << 1)


def _add_implied_sources(i: Instruction) -> None:
    if _ACCUMULATES.search(i.name):
        i.src2 = i.dst
    elif "mk_f" in i.name:
        i.src1, i.src2 = LITERAL, i.src1
    elif "ak_f" in i.name:
        i.src2 = LITERAL


def _use_accumulators(i: Instruction, bits: int) -> None:
    if i.name.startswith("v_accvgpr"):
        i.acc, i.acc_sources = "read" not in i.name, "write" not in i.name
        i.opsel_hi = 0
    else:
        i.__dict__.update(_extract(encodings.MATRIX, bits), neg=0, neg_hi=0, opsel=0, clamp=0)

    def moved(operand: int, chosen: int) -> int:
        return operand + ACCUMULATOR - VECTOR if chosen and operand >= VECTOR else operand

    i.dst = moved(i.dst, i.acc)
    if not i.name.startswith("v_smfmac"):  # its third source holds selectors
        i.src2 = moved(i.src2, i.acc)
    i.src0, i.src1 = moved(i.src0, i.acc_sources & 1), moved(i.src1, i.acc_sources & 2)
