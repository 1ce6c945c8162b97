import torch
import triton
import triton.language as tl


@triton.jit
def flipped(x):
    return x ^ 1  # flips


@triton.jit
def add(first, second, out, size: tl.constexpr):
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    total = flipped(tl.load(first + offsets)) + tl.load(second + offsets)
    tl.store(out + offsets, total)  # stores


numbers = torch.arange(512, dtype=torch.int32).cuda()
results = torch.empty_like(numbers)
add[(4,)](numbers, numbers, results, 128)
print("result", results[300].item())
