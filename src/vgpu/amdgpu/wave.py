"""A wave's registers while its code is lowered.

The engine runs all lanes of a wave all the time. EXEC is a value like any other: a write to a vector register keeps
the old value in the lanes that are off, and `passes/blends.py` drops that work where nothing can see those lanes.
"""

from __future__ import annotations

from typing import Protocol

from vgpu.amdgpu.dispatch import PRIVATE_APERTURE, SHARED_APERTURE
from vgpu.amdgpu.executable import Executable
from vgpu.amdgpu.frame import Frame, Mode
from vgpu.amdgpu.isa import EXEC, NULL, VCC, VECTOR
from vgpu.amdgpu.passes.markers import RUNNING, mark
from vgpu.errors import Unsupported
from vgpu.ir.folding import produced_by
from vgpu.ir.function_builder import FunctionBuilder
from vgpu.ir.nodes import Block, Node
from vgpu.ir.ops import SELECT
from vgpu.ir.values import PRED, U32, U64, Type, Value, join, select

_SCC = "scc"
_VCC_IS_ZERO, _EXEC_IS_ZERO, _SCC_OPERAND = 251, 252, 253
_APERTURES = {
    235: SHARED_APERTURE << 32,
    236: (SHARED_APERTURE << 32) | 0xFFFFFFFF,
    237: PRIVATE_APERTURE << 32,
    238: (PRIVATE_APERTURE << 32) | 0xFFFFFFFF,
}


class Calls(Protocol):
    def call(self, wave: Wave, address: int, *, is_direct: bool) -> None:
        """Emits a call of the function at an address, with the wave's registers as its arguments and results."""


class Wave:
    def __init__(self, module: Executable, calls: Calls, frame: Frame, builder: FunctionBuilder, mode: Mode) -> None:
        self.module = module
        self.calls = calls
        self.frame = frame
        self.builder = builder
        self.isa = module.isa
        self.size = builder.warp_size
        self.mode = mode
        self.written: set[int] = set()
        self.quotients: set[int] = set()  # the registers that hold the result of a v_div_fmas in this block
        self._running: tuple[Block, Node, Value] | None = None

    @property
    def exec(self) -> Value:
        return self.builder.read(EXEC, self.builder.mask_type)

    @exec.setter
    def exec(self, mask: Value) -> None:
        self.builder.write(EXEC, mask)

    @property
    def scc(self) -> Value:
        return self.builder.read(_SCC, PRED)

    @scc.setter
    def scc(self, value: Value) -> None:
        self.builder.write(_SCC, value)

    @property
    def running(self) -> Value:
        """EXEC as a predicate."""
        mask = self.exec
        if mask.known is not None:
            return self.builder.unpack(mask)
        if self._running is None or self._running[:2] != (self.builder.block, mask.node):
            self._running = self.builder.block, mask.node, mark(RUNNING, PRED, mask)
        return self._running[2]

    def block_at(self, address: int) -> Block:
        """The target of a jump that is about to be made."""
        if self.frame.modes.setdefault(address, self.mode) != self.mode:
            raise Unsupported("a floating-point mode that depends on the path taken")
        return self.frame.blocks[address]

    def word(self, register: int) -> Value:
        if register in (EXEC, EXEC + 1):
            if self.size == 32 and register == EXEC:
                return self.exec
            return self.exec.to(U64).split(U32)[register - EXEC]
        if register == NULL:
            return self.builder.constant(0, U32)
        if register < 128 or register >= VECTOR:
            return self.builder.read(register, U32)
        if register in _APERTURES:
            return self.builder.constant(_APERTURES[register], U32)
        if register == _SCC_OPERAND:
            return self.scc.to(U32)
        if register in (_VCC_IS_ZERO, _EXEC_IS_ZERO):
            return self.mask(VCC if register == _VCC_IS_ZERO else EXEC).eq(0).to(U32)
        raise Unsupported(f"operand {register}")

    def words(self, register: int, count: int) -> list[Value]:
        return [self.word(register + index) for index in range(count)]

    def pair(self, register: int) -> Value:
        if register in _APERTURES:
            return self.builder.constant(_APERTURES[register], U64)
        if register == EXEC:
            return self.exec.to(U64)
        return self.word(register).to(U64) if NULL <= register < VECTOR else join(*self.words(register, 2))

    def read(self, register: int, type: Type) -> Value:
        return (self.pair(register) if type.bits == 64 else self.word(register)).view(type)

    def mask(self, register: int) -> Value:
        return self.read(register, self.builder.mask_type)

    def write(self, register: int, value: Value, lanes: Value | None = None) -> None:
        """32 or 64 bits. A vector register changes in `lanes`, or else in the lanes that run."""
        if register == EXEC and value.bits >= self.size:
            self.exec = value.unsigned.to(self.builder.mask_type)
        elif register == NULL:
            return
        elif value.bits == 64:
            self.write_words(register, value.split(U32), lanes)
        elif register in (EXEC, EXEC + 1):
            halves = self.words(EXEC, 2)
            halves[register - EXEC] = value
            self.write(EXEC, join(*halves))
        elif register < VECTOR:
            self.builder.write(register, value)
        else:
            self._blend(register, value.unsigned, self.running if lanes is None else lanes)

    def write_words(self, register: int, words: list[Value], lanes: Value | None = None) -> None:
        for index, word in enumerate(words):
            self.write(register + index, word, lanes)

    def ballot(self, predicate: Value) -> Value:
        return self.builder.pack(predicate) & self.exec

    def _blend(self, register: int, value: Value, lanes: Value) -> None:
        self.written.add(register)
        self.quotients.discard(register)
        if lanes.known != 1:
            old = self.word(register)
            earlier = produced_by(old.node, SELECT)
            if earlier and earlier[0] is lanes.node:  # this write covers the same lanes as the last
                old = self.builder.value(earlier[2])
            value = select(lanes, value, old)
        self.builder.write(register, value)
