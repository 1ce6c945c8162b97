"""Which kernels run their blocks in one order, so that they give the same bits at any thread count."""

import pytest
from support.ptx import kernel_text, lower

from vgpu.ir.effects import depends_on_block_order


@pytest.mark.parametrize(
    ("body", "depends"),
    [
        ("red.global.add.u32 [%word], %a; red.global.add.u32 [%word+4], 1;", False),
        ("red.global.inc.u32 [%word], 7;", False),
        ("red.global.add.u32 [%word], %a; red.global.xor.b32 [%word], %a;", True),
        ("red.global.add.u32 [%word], %a; red.global.add.u64 [%word], 1;", True),
        ("red.global.inc.u32 [%word], %a;", True),
        ("red.global.inc.u32 [%word], 7; red.global.inc.u32 [%word], 9;", True),
        ("red.global.add.f32 [%word], %a;", True),
        ("atom.global.add.u32 %d, [%word], 1;", True),
        ("st.relaxed.gpu.global.u32 [%word], %a;", True),
    ],
)
def test_only_atomics_that_all_commute_leave_the_order_free(body, depends):
    assert depends_on_block_order(lower(kernel_text(body))) == depends
