"""Follows a few constants through a routine, to learn where its calls go and which of its buffers are the stack.

It knows moves, and the ways in which the compiler spills a scalar: to a lane, and from there to the stack. What it
finds is checked again when the kernel runs, so a wrong guess stops the kernel and cannot change a result.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from vgpu.amdgpu.decoder import Instruction
from vgpu.amdgpu.definitions import scalar_words_written
from vgpu.amdgpu.isa import VECTOR
from vgpu.amdgpu.routine import ADDRESS, Routine

RETURN_ADDRESS = 0xFFFFFFF0  # the low word of what every call leaves for its callee
STACK_DESCRIPTOR = 0x00E00000  # the last word of the buffer descriptor of private memory, which has ADD_TID_ENABLE
_SPILLS = ("buffer_store_dword", "scratch_store_dword", "scratch_store_b32")
_RELOADS = ("buffer_load_dword", "scratch_load_dword", "scratch_load_b32")
_FIRST_LANE = 128  # the operand for the number 0

K = TypeVar("K")
V = TypeVar("V")
_Slot = tuple[int, int]  # a place on the stack: the scalar register of its address, and an offset


class _State(NamedTuple):
    """The numbers that are known at one point."""

    scalars: dict[int, int]  # by register
    vectors: dict[int | _Slot, dict[int, int]]  # by register or slot, then by lane. An inner dict is never changed

    def copy(self) -> _State:
        return _State(dict(self.scalars), dict(self.vectors))

    def common_with(self, other: _State) -> _State:
        vectors = {place: _common(lanes, other.vectors.get(place, {})) for place, lanes in self.vectors.items()}
        return _State(_common(self.scalars, other.scalars), {place: lanes for place, lanes in vectors.items() if lanes})


def trace(routine: Routine, initial: dict[int, int], pointers: Mapping[int, int], wave_size: int) -> dict[int, int]:
    """By address: the target of each call and return, and the last descriptor word of each buffer access.

    `initial` holds the scalar registers that are known on entry. Jumps through a register are added to the routine.
    """
    if not any(_register_of_interest(i) is not None for i in routine.instructions.values()):
        return {}
    while True:
        found = _Tracer(pointers, wave_size).run(routine, _State(initial, {}))
        jumps = [
            routine.instructions[address]
            for address, target in found.items()
            if routine.instructions[address].name == "s_setpc_b64"
            and target != RETURN_ADDRESS
            and address not in routine.jumps
        ]
        if not jumps:
            return found
        for jump in jumps:
            routine.add_jump(jump, found[jump.address])


def _register_of_interest(i: Instruction) -> int | None:
    if i.encoding == "mubuf" and i.name.startswith(("buffer_load", "buffer_store", "buffer_atomic")):
        return i.base + 3
    return i.src0 if i.name in ("s_swappc_b64", "s_setpc_b64") else None


def _common(a: dict[int, int], b: dict[int, int]) -> dict[int, int]:
    return dict(a.items() & b.items())


def _assign(known: dict[K, V], key: K, value: V | None) -> None:
    if value is None:
        known.pop(key, None)
    else:
        known[key] = value


class _Tracer:
    def __init__(self, pointers: Mapping[int, int], wave_size: int) -> None:
        self._pointers = pointers
        self._mask_words = wave_size // 32

    def run(self, routine: Routine, initial: _State) -> dict[int, int]:
        blocks, found = routine.blocks(), dict[int, int]()
        states, pending = {routine.entry: initial}, {routine.entry}
        while pending:
            address = min(pending)
            pending.remove(address)
            state = states[address].copy()
            for i in blocks[address]:
                if (register := _register_of_interest(i)) is not None:
                    _assign(found, i.address, state.scalars.get(register))
                self._step(state, i)
            for successor in routine.successors(blocks[address][-1]):
                merged = states[successor].common_with(state) if successor in states else state
                if merged != states.get(successor):
                    states[successor] = merged
                    pending.add(successor)
        return found

    def _step(self, state: _State, i: Instruction) -> None:
        scalars, vectors = state
        if i.name in ("s_mov_b32", "s_mov_b64"):
            values = [scalars.get(i.src0 + word) for word in range(int(i.name[-2:]) // 32)]
            for register, value in enumerate(values, i.dst):
                _assign(scalars, register, value if i.src0 < _FIRST_LANE else None)
        elif i.name == "v_writelane_b32":
            vectors[i.dst] = lanes = dict(vectors.get(i.dst, {}))
            _assign(lanes, i.src1, scalars.get(i.src0) if i.src1 >= _FIRST_LANE else None)
        elif i.name == "v_readlane_b32":
            _assign(scalars, i.dst, vectors.get(i.src0, {}).get(i.src1))
        elif i.name in _SPILLS and not i.offen:
            _assign(vectors, _slot(i), vectors.get(i.data))
        elif i.name in _RELOADS and not i.offen:
            _assign(vectors, i.dst, vectors.get(_slot(i)))
        elif i.name.startswith(("v_mov_b32", "v_accvgpr")) and i.src0 >= VECTOR:
            _assign(vectors, i.dst, vectors.get(i.src0))
        else:
            self._overwrite(state, i)

    def _overwrite(self, state: _State, i: Instruction) -> None:
        scalars, vectors = state
        address = i.literal if i.name == ADDRESS else None
        if i.name in ("s_load_dwordx2", "s_load_b64") and i.base in scalars:
            address = self._pointers.get(scalars[i.base] + i.offset)
        for register in scalar_words_written(i, self._mask_words):
            scalars.pop(register, None)
        if address is not None:
            scalars[i.dst] = address
        elif i.dst >= VECTOR and not i.name.startswith("v_cmp") and (i.name[0] == "v" or "load" in i.name):
            vectors.pop(i.dst, None)


def _slot(i: Instruction) -> _Slot:
    register = i.soffset if i.encoding == "mubuf" else i.base
    return register, i.offset
