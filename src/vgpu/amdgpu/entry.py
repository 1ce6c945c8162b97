"""The registers with which a kernel's waves start, as its descriptor asks for them."""

from __future__ import annotations

from vgpu.amdgpu.code_object import KernelInfo
from vgpu.amdgpu.dispatch import ARGUMENTS, Dispatch
from vgpu.amdgpu.frame import CLAMP_OVERFLOW, Mode
from vgpu.amdgpu.isa import PLACE_REGISTERS, RDNA2, RDNA4, VECTOR
from vgpu.amdgpu.tracing import STACK_DESCRIPTOR
from vgpu.amdgpu.wave import Wave
from vgpu.ir.module import Target
from vgpu.ir.specials import Special
from vgpu.ir.values import U32, U64, Value

_PRELOAD_PROLOGUE = 256  # code for firmware that cannot preload arguments, which other firmware skips


def _field(register: int, lowest_bit: int, width: int = 1) -> int:
    return (register >> lowest_bit) & ((1 << width) - 1)


def _preloaded_words(kernel: KernelInfo) -> range:
    """Of the arguments."""
    first, count = kernel.preload >> 7, _field(kernel.preload, 0, 7)
    return range(first, first + count)


def start_address(kernel: KernelInfo) -> int:
    return kernel.entry + (_PRELOAD_PROLOGUE if _preloaded_words(kernel) else 0)


def initial_mode(kernel: KernelInfo) -> Mode:
    floats = _field(kernel.resources1, 12, 8)
    clamp, ieee = _field(kernel.resources1, 21), _field(kernel.resources1, 23)
    return Mode(floats | (clamp << 8) | (ieee << 9) | (CLAMP_OVERFLOW * _field(kernel.resources1, 26)))


def has_stack_descriptor(kernel: KernelInfo) -> bool:
    return bool(kernel.properties & 1)


def set_up(wave: Wave, kernel: KernelInfo, dispatch: Dispatch, target: Target) -> None:
    builder = wave.builder
    wave.write_words(0, _user_registers(wave, kernel, dispatch))
    waves = (_threads(wave, target) + (wave.size - 1)) / wave.size
    index = builder.special(Special.WARP_INDEX)
    block = [builder.special(Special.BLOCK_ID_X.along(axis)) for axis in range(3)]
    system = dict(enumerate(block, 7))  # by the bit that asks for each
    system[10] = waves | (index << 20) | (index.eq(0).to(U32) << 31)
    if wave.isa is RDNA4:
        wave.write_words(PLACE_REGISTERS[0], [block[1] | (block[2] << 16), (index << 25) | (1 << 30), block[0]])
        system = {10: waves}
    enabled = [value for bit, value in system.items() if _field(kernel.resources2, bit)]
    user_registers = _field(kernel.resources2, 1, 5)
    wave.write_words(user_registers, enabled)  # the wave's offset into the stack follows, and is 0

    wave.exec = builder.constant(-1, builder.mask_type)
    x, y, z = (builder.thread_id(axis, target) for axis in range(3))
    extra_axes = _field(kernel.resources2, 11, 2)
    if wave.isa is RDNA2:
        wave.write_words(VECTOR, [x, y, z][: extra_axes + 1])
    else:
        wave.write(VECTOR, x | (y << 10 if extra_axes else 0) | (z << 20 if extra_axes > 1 else 0))
    threads = _threads(wave, target)
    if threads.known is None or threads.known % wave.size:
        wave.exec = builder.pack(index * wave.size + builder.lane() < threads)


def _threads(wave: Wave, target: Target) -> Value:
    x, y, z = (wave.builder.block_size(axis, target) for axis in range(3))
    return x * y * z


def _user_registers(wave: Wave, kernel: KernelInfo, dispatch: Dispatch) -> list[Value]:
    builder = wave.builder

    def pair(number: int) -> list[Value]:
        return builder.constant(number, U64).split(U32)

    offered = (
        pair(0) + pair((STACK_DESCRIPTOR << 32) | 0xFFFFFFFF),  # the buffer descriptor of private memory
        pair(ARGUMENTS + dispatch.packet),
        pair(ARGUMENTS + dispatch.queue),
        pair(ARGUMENTS),
        builder.special(Special.LAUNCH_NUMBER).split(U32),
        pair(0),  # FLAT_SCRATCH
        [builder.constant(kernel.private_bytes, U32)],
    )
    words = [word for bit, group in enumerate(offered) if _field(kernel.properties, bit) for word in group]
    return words + [
        builder.parameter(4 * index, U32) for index in _preloaded_words(kernel) if 4 * index < dispatch.packet
    ]
