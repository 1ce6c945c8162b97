"""Allocating tensor memory, and moving data in and out of it, against the layouts in the PTX manual."""

import numpy as np
import pytest
from support.blackwell import B200, Blocks, header
from support.kernels import run_kernel

from vgpu.engine.launch import KernelFault
from vgpu.errors import InvalidCode
from vgpu.runtime.codes import FaultKind

# For one repetition: the (lane, column) of each of a thread's registers, and the columns that it takes.
SHAPES = {
    "32x32b": (lambda t: [(t, 0)], 1),
    "16x32bx2": (lambda t: [(t % 16, 0)], 1),
    "16x64b": (lambda t: [(t // 4 + t % 2 * 8, t // 2 % 2)], 2),
    "16x128b": (lambda t: [(t // 4, t % 4), (t // 4 + 8, t % 4)], 4),
    "16x256b": (lambda t: [(t // 4 + down, t % 4 * 2 + right) for down in (0, 8) for right in (0, 1)], 8),
}
FIRST, SPLIT = 5, 100


def places(shape, packs):
    """The lanes and the columns of two repetitions, by thread and register."""
    layout, width = SHAPES[shape]
    first_lane, split = 0 if shape == "32x32b" else 16, SPLIT if shape == "16x32bx2" else 0
    rows = [
        [
            (t // 32 * 32 + first_lane + lane, FIRST + (column + again * width << packs) + t % 32 // 16 * split)
            for again in range(2)
            for lane, column in layout(t % 32)
        ]
        for t in range(128)
    ]
    return *np.array(rows).transpose(2, 0, 1), f"[%lanes+{first_lane << 16 | FIRST}]" + f", {split}" * bool(split)


@pytest.mark.parametrize("packs", [0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_load_and_a_store(shape, packs):
    blocks, (lanes, columns, operands) = Blocks(), places(shape, packs)
    before, count = blocks.tensor[0].copy(), lanes.shape[1]
    registers = "{" + ", ".join(f"%r{index}" for index in range(count)) + "}"
    blocks.run(
        f"tcgen05.ld.sync.aligned.{shape}.x2{'.pack::16b' * packs}.b32 {registers}, {operands};"
        + "".join(
            f"st.global.b32 [%out+{4 * index}], %r{index}; not.b32 %r{index}, %r{index};" for index in range(count)
        )
        + f"tcgen05.st.sync.aligned.{shape}.x2{'.unpack::16b' * packs}.b32 {operands}, {registers};"
    )
    loaded, expected = before[lanes, columns], before.copy()
    if packs:
        loaded = loaded & 0xFFFF | before[lanes, columns + 1] << 16
        expected[lanes, columns + 1] = ~loaded >> 16
    expected[lanes, columns] = ~loaded & 0xFFFF if packs else ~loaded
    assert np.array_equal(blocks.results[0, :, :count], loaded)
    assert np.array_equal(blocks.tensor[0], expected)


@pytest.mark.parametrize(
    ("modifiers", "type", "reduce"),
    [
        ("max.s32", np.int32, np.max),
        ("min.u32", np.uint32, np.min),
        ("max.f32", np.float32, np.fmax.reduce),
        ("min.abs.NaN.f32", np.float32, lambda values, axis: abs(values).min(axis)),
    ],
)
def test_a_load_that_reduces(modifiers, type, reduce):
    blocks = Blocks()
    blocks.tensor[0, :, :4] = blocks.random.standard_normal((128, 4), np.float32).view(np.uint32)
    blocks.tensor[0, ::3, 1] = 0x7FFFFFFF
    blocks.run(
        f"tcgen05.ld.red.sync.aligned.32x32b.x4.{modifiers} {{%r0, %r1, %r2, %r3}}, %r4, [%lanes];"
        "st.global.v2.b32 [%out], {%r4, %r3};",
        capability=103,
    )
    values = blocks.tensor[0, :, :4].view(type)
    np.testing.assert_array_equal(blocks.results[0, :, :2].view(type).T, [reduce(values, axis=1), values[:, 3]])


LANES = np.arange(128)


@pytest.mark.parametrize(
    ("modifiers", "count", "bits", "lanes", "rows"),
    [
        ("128x256b", 2, 8, LANES, LANES),
        ("128x128b.b8x16.b6x16_p32", 1, 6, LANES, LANES),
        ("128x128b.b8x16.b4x16_p64", 1, 4, LANES, LANES),
        ("32x128b.warpx4", 2, 8, LANES, LANES % 32),
        ("64x128b.warpx2::02_13", 1, 8, LANES, LANES % 64),
        ("64x128b.warpx2::01_23", 1, 8, LANES, np.r_[0:32, 0:32, 32:64, 32:64]),
        ("4x256b", 1, 8, [31, 63, 95, 127], [0, 1, 2, 3]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_copy(modifiers, count, bits, lanes, rows):
    blocks, width = Blocks(count), 32 if "256b" in modifiers else 16
    codes, expected = blocks.random.integers(0, 1 << bits, (count, 128, width)), blocks.tensor.copy()
    for block in range(count):
        descriptor = blocks.place_matrix(block, 2048, codes[block], bits, 8, 16 if bits == 8 else 64)
    expected.view(np.uint8)[:, lanes, 64 : 64 + width] = codes[:, rows] << (2 if bits == 4 else 0)
    blocks.run(f"@%leader tcgen05.cp.cta_group::{count}.{modifiers} [%base+{lanes[0] << 16 | 16}], {descriptor};")
    assert np.array_equal(blocks.tensor, expected)


def test_a_shift():
    blocks = Blocks(2)
    expected = blocks.tensor.copy()
    quarters = expected.reshape(8, 32, -1)[..., 8:16]
    quarters[:, :-1] = quarters[:, 1:].copy()
    blocks.run("@%leader tcgen05.shift.cta_group::2.down [%base+8];")
    assert np.array_equal(blocks.tensor, expected)


def test_clearing_a_bit_of_an_address_names_the_even_block_and_other_masks_are_plain():
    blocks = Blocks(2)
    blocks.run(
        "mov.u32 %r0, image; and.b32 %r1, %r0, 0xFEFFFFF8; add.u32 %r2, %r1, 4; ld.shared::cluster.b32 %r3, [%r2];"
        "and.b32 %r4, %r3, 0xFEFFFFFF; st.global.v2.b32 [%out], {%r3, %r4};"
    )
    word = blocks.shared[0].view(np.uint32)[1]
    assert (blocks.results[..., :2] == [word, word & 0xFEFFFFFF]).all()


def allocate(register, count, group=1):
    name = f"tcgen05.alloc.cta_group::{group}.sync.aligned.shared::cta.b32"
    return f"{name} [slot], {count}; ld.shared.b32 {register}, [slot];"


def free(register, count):
    return f"tcgen05.dealloc.cta_group::1.sync.aligned.b32 {register}, {count};"


def run_warp(body, target="sm_100a"):
    results = np.zeros(4, np.uint32)
    text = f"""{header(target)} .visible .entry probe(.param .u64 results) {{
.shared .b32 slot; .reg .b32 %r<4>; .reg .b64 %out; ld.param.u64 %out, [results];
{body} st.global.v4.b32 [%out], {{%r0, %r1, %r2, %r3}}; }}"""
    run_kernel(text, results, grid=3, hardware=B200, threads=1)
    return results.tolist()


def test_allocations_take_the_lowest_free_columns():
    body = allocate("%r0", 32) + allocate("%r1", 128) + allocate("%r2", 64) + free("%r1", 128) + allocate("%r3", 256)
    assert run_warp(body + free("%r0", 32) + free("%r2", 64) + free("%r3", 256)) == [0, 128, 64, 256]


LOAD = "tcgen05.ld.sync.aligned.32x32b.x2.b32 {%r1, %r2},"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (allocate("%r0", 48), FaultKind.ILLEGAL, "32, 64, 128"),
        (allocate("%r0", 512) + allocate("%r1", 32), FaultKind.ILLEGAL, "too few"),
        (allocate("%r0", 32, group=2), FaultKind.ILLEGAL, "even number of blocks"),
        (
            "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" + allocate("%r0", 32),
            FaultKind.ILLEGAL,
            "after",
        ),
        (allocate("%r0", 32) + free("%r0", 64), FaultKind.ILLEGAL, "not allocated"),
        (allocate("%r0", 64) + free("%r0", 32), FaultKind.TENSOR_LEAK, ""),
        (allocate("%r0", 32) + f"{LOAD} [%r0+31];", FaultKind.TENSOR_BOUNDS, ""),
        (allocate("%r0", 512) + f"{LOAD} [%r0+0xFFFF];", FaultKind.TENSOR_BOUNDS, ""),
        (allocate("%r0", 32) + free("%r0", 32) + f"{LOAD} [%r0];", FaultKind.TENSOR_BOUNDS, ""),
        (allocate("%r0", 32) + f"{LOAD} [%r0+0x200000];", FaultKind.ILLEGAL, "only the 32 lanes"),
    ],
    ids=range(10),
)
def test_misuse_faults_by_name(body, kind, words):
    with pytest.raises(KernelFault) as caught:
        run_warp(body)
    assert caught.value.kind is kind and words in caught.value.detail


@pytest.mark.parametrize("target", ["sm_90a", "sm_100", "sm_120a"])
def test_other_targets_have_no_tensor_memory(target):
    with pytest.raises(InvalidCode, match=f"target is {target}, and only these"):
        run_warp(allocate("%r0", 32), target)
