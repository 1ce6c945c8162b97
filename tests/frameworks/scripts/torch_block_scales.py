"""Blackwell's products with a scale for each run of a row, with the scales laid out by PyTorch's own test helper."""

import torch
from torch.testing._internal.common_quantized import to_blocked

ROWS, COLUMNS, INNER = 160, 48, 192
FP4_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def factor(rows, is_fp4, run, scale_type):
    """Its elements and its scales on the GPU, and what they stand for."""
    codes = torch.randint(16, (rows, INNER), dtype=torch.uint8)
    values, scales = FP4_VALUES[codes.long()], 2.0 ** torch.randint(-2, 3, (rows, INNER // run))
    pairs = codes[:, ::2] | codes[:, 1::2] << 4
    elements = pairs.cuda().view(torch.float4_e2m1fn_x2) if is_fp4 else values.to(torch.float8_e4m3fn).cuda()
    return elements, to_blocked(scales.to(scale_type)).cuda(), values * scales.repeat_interleave(run, 1)


torch.manual_seed(0)
for form in ((False, 32, torch.float8_e8m0fnu), (True, 32, torch.float8_e8m0fnu), (True, 16, torch.float8_e4m3fn)):
    (left, left_scales, rows), (right, right_scales, columns) = factor(ROWS, *form), factor(COLUMNS, *form)
    product = torch._scaled_mm(left, right.t(), left_scales, right_scales, out_dtype=torch.bfloat16)
    assert torch.equal(product.cpu(), (rows @ columns.t()).bfloat16()), form
print("ok")
