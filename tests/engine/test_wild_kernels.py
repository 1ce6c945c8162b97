"""No kernel, however wrong, touches memory that was not mapped for it, or takes the process down."""

import ctypes
import random

import numpy as np
import pytest
from support.ir_kernels import IrModule
from support.kernels import engine_for, run_kernel

from vgpu.engine.launch import KernelFault
from vgpu.ir.attributes import Access, Atomic
from vgpu.ir.spaces import WINDOWS, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import S32, U32, U64, Type
from vgpu.runtime.codes import FaultKind

SPACES = [Space.GLOBAL, Space.GENERIC, Space.SHARED, Space.LOCAL, Space.PARAMETER, Space.CONSTANT]
STRIDES = [0, 4, 4, 16, -4, 4096, 1 << 27, 1 << 31, (1 << 32) + 4, 1 << 63]
PAGE = 4096
DEVICE_ADDRESS = 1 << 43  # fixed, since a kernel can copy its parameters' bytes, and none may be the guard byte


def wild_access(t, rng, secret_address):
    """Good in the first block, which warms the site's cache, and wild in the later ones."""
    b, space = t.b, rng.choice(SPACES)
    access = Access(space, *rng.choice([(32, 1), (32, 4), (8, 1)]))
    start = b.constant(0, U64) if space in WINDOWS else t.pointer(0)
    targets = [secret_address, 0, -16, 1024, 1 << 24, 1 << 32, *WINDOWS.values(), rng.getrandbits(64) & -16]
    jump = b.constant(rng.choice(targets), U64) - (start if rng.random() < 0.5 else 0)
    later = b.special(Special.BLOCK_ID_X).min(1)
    index = rng.choice([t.id(), t.id() * t.id(), t.id().signed / (t.id().signed - 7), t.id() - 40 * later])
    address = start + (jump + index.to(U64) * rng.choice(STRIDES)) * later.to(U64)
    if rng.random() < 0.5:
        address = start + (index * later * rng.choice(STRIDES)).view(S32).to(U64) * 16 + jump * later.to(U64)
    kind = rng.choice(["load", "store", "atomic"]) if space != Space.PARAMETER else "load"
    value = b.constant(0x5A, Type("u", access.bits))
    with b.when((t.id() % rng.choice([1, 1, 3])).eq(0)):
        if kind == "store":
            b.store(access, address, [value] * access.count)
        elif kind == "atomic":
            b.atomic(Access(space, 32, operation=Atomic.EXCH), address, [t.id()])
        else:
            b.store(Access(Space.GLOBAL, 32), t.word(0, t.id()), [b.load(access, address)[0].to(U32)])


def check(seed):
    rng = random.Random(seed)
    room = np.full(5 * PAGE, 0xC3, np.uint8)
    first = -room.ctypes.data % PAGE + PAGE
    mapped = room[first : first + PAGE]
    mapped[:] = 0
    secret = ctypes.create_string_buffer(b"\xc3" * PAGE, PAGE)

    def body(t):
        t.kernel.functions[0].local_bytes = 64
        for _ in range(2):
            wild_access(t, rng, ctypes.addressof(secret) + 15 & -16)

    module = IrModule(body, 2, 64 if seed % 7 == 0 else 32, 256)
    engine = engine_for(tier=1 + seed % 2, lenient=seed % 4 < 2, threads=1)
    engine.map(DEVICE_ADDRESS, PAGE, mapped.ctypes.data)
    try:
        run_kernel(module, DEVICE_ADDRESS, 0, grid=3, block=64, engine=engine)
    except KernelFault as fault:
        assert fault.kind in (FaultKind.BAD_ADDRESS, FaultKind.MISALIGNED, FaultKind.READ_ONLY)
    finally:
        engine.unmap(DEVICE_ADDRESS)
    assert secret.raw == b"\xc3" * PAGE
    assert (np.delete(room, slice(first, first + PAGE)) == 0xC3).all()
    assert 0xC3 not in mapped


@pytest.mark.parametrize("seed", range(24))
def test_wild_addresses_stay_inside_what_is_mapped(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24, 1500))
def test_many_more_wild_kernels(seed):
    check(seed)
