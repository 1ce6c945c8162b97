"""A Triton kernel whose test passes on a card, though its last block writes past the end of the tensor."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale(values, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(values + at, at < count))


def test_scale():
    values = torch.rand(100, device="cuda")
    out = torch.empty_like(values)
    scale[(2,)](values, out, 100, BLOCK=64)
    torch.testing.assert_close(out, 2 * values)
