"""Which kernels run their blocks in one order, so that they give the same bits at any thread count."""

import pytest
from support.ptx import kernel_text, lower

from vgpu.ir.effects import block_order_of
from vgpu.ir.module import BlockOrder

ANY, IN_TURNS, ONE_CORE = BlockOrder


@pytest.mark.parametrize(
    ("body", "order"),
    [
        ("red.global.add.u32 [%word], %a; red.global.add.u32 [%word+4], 1;", ANY),
        ("red.global.inc.u32 [%word], 7;", ANY),
        ("red.global.add.u32 [%word], %a; red.global.xor.b32 [%word], %a;", ONE_CORE),
        ("red.global.add.u32 [%word], %a; red.global.add.u64 [%word], 1;", ONE_CORE),
        ("red.global.inc.u32 [%word], %a;", ONE_CORE),
        ("red.global.inc.u32 [%word], 7; red.global.inc.u32 [%word], 9;", ONE_CORE),
        ("red.global.add.f32 [%word], %a;", IN_TURNS),
        ("red.global.add.f32 [%word], %a; red.global.add.u32 [%word+4], 1;", IN_TURNS),
        ("red.global.add.f32 [%word], %a; fence.gpu;", ONE_CORE),
        ("red.release.gpu.global.add.f32 [%word], %a;", ONE_CORE),
        ("atom.global.add.f32 %d, [%word], %a;", ONE_CORE),
        ("atom.global.add.u32 %d, [%word], 1;", ONE_CORE),
        ("st.relaxed.gpu.global.u32 [%word], %a;", ONE_CORE),
    ],
)
def test_only_atomics_that_all_commute_leave_the_order_free(body, order):
    assert block_order_of(lower(kernel_text(body))) is order
