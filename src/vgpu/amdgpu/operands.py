"""One instruction while it is lowered: its sources with their modifiers, and its destination."""

from __future__ import annotations

import math

from vgpu.amdgpu import dpp
from vgpu.amdgpu.decoder import Dpp, Instruction
from vgpu.amdgpu.isa import LITERAL, M0, NULL, VCC, VECTOR
from vgpu.amdgpu.wave import Wave
from vgpu.errors import Unsupported
from vgpu.ir.attributes import Rounding
from vgpu.ir.folding import signed
from vgpu.ir.numerics.floats import clamp_to_unit, flush_subnormal
from vgpu.ir.numerics.formats import HALF, Format
from vgpu.ir.values import F16, F32, PRED, U16, U32, Type, Value, join, select

_INTEGERS = {128 + number: number for number in range(65)} | {192 + number: -number for number in range(1, 17)}
FLOAT_CONSTANTS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 1 / math.tau), 240))
_INVERSE_TAU, _INVERSE_TAU_64 = 248, 0x3FC45F306DC9C882  # one below the nearest double
_SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32), (0, 32))  # lowest bit, width
DESTINATION = 3  # its bit in a modifier, after those of the three sources
_SDWA_SIGN_EXTENDS, _SDWA_PRESERVES = 1, 2
_OUTPUT_SCALES = (1, 2.0, 4.0, 0.5)
_KEEP_THE_HIGH_HALF = ("v_mac_f16", "v_madmk_f16", "v_madak_f16")
# The compiler indexes at most this many registers as an array.
INDEXED_REGISTERS = 32


def half(word: Value, index: int) -> Value:
    return (word.unsigned >> (16 * index)).to(U16)


def with_half(word: Value, index: int, value: Value) -> Value:
    return join(half(word, 0), value) if index else join(value, half(word, 1))


class Operation:
    def __init__(self, wave: Wave, instruction: Instruction, name: str) -> None:
        self.wave = wave
        self.builder = wave.builder
        self.i = instruction
        self.name = name  # the oldest spelling
        self.words = name.split("_")
        self._lanes: Value | None = None  # those that DPP leaves on
        self._clamp_pending = bool(instruction.clamp)

    @property
    def clamps(self) -> bool:
        """An integer instruction that asks must saturate its result. One that does not ask refuses the modifier."""
        self._clamp_pending = False
        return bool(self.i.clamp)

    @property
    def lanes(self) -> Value:
        """Those in which the result is written. The sources must have been read."""
        return self.wave.running if self._lanes is None else self._lanes & self.wave.running

    def constant(self, operand: int, type: Type) -> Value | None:
        """The bits of an operand that is no register."""
        if operand in _INTEGERS:
            bits = _INTEGERS[operand]
        elif operand == _INVERSE_TAU and type.bits == 64:
            bits = _INVERSE_TAU_64
        elif operand in FLOAT_CONSTANTS:
            bits = Type("f", type.bits).encode(FLOAT_CONSTANTS[operand])
        elif operand != LITERAL:
            return None
        elif type.bits == 64 and type.floating:
            bits = self.i.literal << 32
        else:
            bits = signed(self.i.literal, 32) if type.signed else self.i.literal
        return self.builder.constant(bits, Type("u", max(type.bits, 32)))

    def plain(self, operand: int, type: Type = U32) -> Value:
        """32 or 64 bits, with no modifier."""
        constant = self.constant(operand, type)
        return self.wave.read(operand, Type("u", max(type.bits, 32))) if constant is None else constant

    def source(self, index: int, type: Type) -> Value:
        if type == PRED:
            return self.builder.unpack(self.plain(self.i.sources[index], self.builder.mask_type))
        return self.as_input(self.source_bits(index, type), type)

    def source_bits(self, index: int, type: Type) -> Value:
        value = self._selected(index, type)
        if (self.i.abs >> index) & 1:
            value &= ~(1 << (type.bits - 1))
        if (self.i.neg >> index) & 1:
            value ^= 1 << (type.bits - 1)
        return value

    def word(self, index: int, type: Type) -> Value:
        """A whole source, moved between lanes but not modified. The type says how a constant is spelt."""
        value = self.plain(self.i.sources[index], type)
        return self._moved(value, self.i.dpp) if index == 0 and self.i.dpp else value

    def as_input(self, bits: Value, type: Type) -> Value:
        if not type.floating:
            return bits.view(type)
        value = self.flushed(bits.view(type), result=False)
        return value.to(F32) if type == F16 else value

    def as_output(self, value: Value, type: Type) -> Value:
        """A result's bits, after its modifiers."""
        if type.floating:
            if self.i.omod:
                value *= _OUTPUT_SCALES[self.i.omod]
            if self.clamps:
                value = clamp_to_unit(value)
            if type == F16:
                value = self.limited(value, HALF)
            value = self.flushed(value.to(type, self.rounding(type)), result=True)
        elif self._clamp_pending:
            raise Unsupported("its clamp modifier")
        return value.unsigned

    def limited(self, value: Value, format: Format) -> Value:
        """A float that is about to become 16 bits. One mode keeps it from overflowing, but leaves infinity alone."""
        if not self.wave.mode.clamps_overflow:
            return value
        largest = (2 - 2.0**-format.mantissa_bits) * 2.0**format.bias
        return select(abs(value) < math.inf, value.min(largest).max(-largest), value)

    def rounding(self, type: Type) -> Rounding:
        return self.wave.mode.rounding(type)

    def write(self, value: Value, type: Type) -> None:
        bits, register = self.as_output(value, type), self.i.dst
        if self.i.sdwa:
            bits = self._placed(bits.to(U32))
        elif type.bits == 16 and register < VECTOR:
            bits = bits.to(U32)
        elif type.bits == 16:
            register, index = self.half_register(register, DESTINATION)
            keeps_other_half = index or self._keeps_high_half()
            bits = with_half(self.wave.word(register), index, bits) if keeps_other_half else bits.to(U32)
        if (self.wave.mode.indexed >> DESTINATION) & 1 and register >= VECTOR:
            self.write_indexed(register, self.wave.word(M0) & 255, bits)
        else:
            self.wave.write(register, bits, self.lanes if register >= VECTOR else None)
        if self.name.startswith("v_div_fmas"):
            self.wave.quotients.add(register)

    def ballot(self, predicate: Value) -> Value:
        return self.wave.ballot(predicate if self._lanes is None else predicate & self._lanes)

    def write_mask(self, register: int, predicate: Value) -> None:
        if register != NULL:
            self.wave.write(register, self.ballot(predicate))

    def read_indexed(self, register: int, index: Value) -> Value:
        value = self.wave.word(register)
        for step in _steps(register)[1:]:
            value = select(index.eq(step), self.wave.word(register + step), value)
        return value

    def write_indexed(self, register: int, index: Value, value: Value) -> None:
        for step in _steps(register):
            self.wave.write(register + step, select(index.eq(step), value, self.wave.word(register + step)))

    def flushed(self, value: Value, *, result: bool) -> Value:
        if self.wave.mode.keeps_subnormal(value.type, result=result):
            return value
        return HALF.flush(value.unsigned).view(F16) if value.bits == 16 else flush_subnormal(value)

    def _selected(self, index: int, type: Type) -> Value:
        operand, upper = self.i.sources[index], 0
        if type.bits == 16:
            operand, upper = self.half_register(operand, index)
        if (self.wave.mode.indexed >> index) & 1 and operand >= VECTOR:
            if type.bits != 32:
                raise Unsupported("an indexed register that is not 32 bits wide")
            return self.read_indexed(operand, self.wave.word(M0) & 255)
        value = self.plain(operand, type)
        if index == 0 and self.i.dpp:
            value = self._moved(value, self.i.dpp)
        if sdwa := self.i.sdwa:
            shift, width = _SDWA_FIELDS[sdwa.selects[index]]
            value = (value >> shift).to(Type("s" if sdwa.sign_extends[index] else "u", width)).to(U32)
        return half(value, upper) if type.bits == 16 else value

    def half_register(self, operand: int, index: int) -> tuple[int, int]:
        """A register and its half. From RDNA3 on, short encodings name the high one by the number's top bit."""
        if self.wave.isa.generation >= 11 and self.i.encoding != "vop3" and operand >= VECTOR + 128:
            return operand - 128, 1
        return operand, (self.i.opsel >> index) & 1

    def _keeps_high_half(self) -> bool:
        only_in_vop3 = self.i.encoding == "vop3" and self.i.opcode >= 0x1C0
        return (
            self.wave.isa.is_rdna or (only_in_vop3 and "legacy" not in self.words) or self.name in _KEEP_THE_HIGH_HALF
        )

    def _moved(self, value: Value, pattern: Dpp) -> Value:
        builder, wave = self.builder, self.wave
        sources = [dpp.source_lane(pattern, lane, wave.size, wave.isa.is_rdna) for lane in range(wave.size)]
        lanes = builder.by_lane([source or 0 for source in sources], U32)
        valid = builder.by_lane([source is not None for source in sources], PRED)
        if not pattern.fetch_inactive:
            valid &= builder.permute(wave.running, lanes)
            value = select(wave.running, value, 0)
        self._lanes = builder.by_lane([dpp.is_enabled(pattern, lane) for lane in range(wave.size)], PRED)
        if not pattern.bound_control:
            self._lanes &= valid
        return select(valid, builder.permute(value, lanes), 0)

    def _placed(self, value: Value) -> Value:
        assert self.i.sdwa
        shift, width = _SDWA_FIELDS[self.i.sdwa.dst_select]
        unused = self.i.sdwa.dst_unused
        field = value.to(Type("s" if unused == _SDWA_SIGN_EXTENDS else "u", width)).to(U32) << shift
        if unused != _SDWA_PRESERVES:
            return field
        field_mask = ((1 << width) - 1) << shift
        return field | (self.wave.word(self.i.dst) & ~field_mask)


def _steps(register: int) -> range:
    """The indices that stay among the registers of this one's kind."""
    left = VCC - register if register < VECTOR else VECTOR - register % VECTOR
    return range(min(INDEXED_REGISTERS, left))
