"""Six kinds of Triton kernel, 14 kernels in all, each against the CPU. PyTorch only holds the memory."""

import torch
import triton
import triton.language as tl


@triton.jit
def gelu(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < count)
    tl.store(out + at, value * (1 + tl.erf(value * 0.5**0.5)) / 2, at < count)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), column < width)


@triton.jit
def normalize(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, other=0.0)
    centred = tl.where(column < width, row - tl.sum(row, 0) / width, 0.0)
    tl.store(out + at, centred / tl.sqrt(tl.sum(centred * centred, 0) / width + 1e-5), column < width)


@triton.jit
def running_sum(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    tl.store(out + at, tl.cumsum(tl.load(x + at, column < width, other=0.0), 0), column < width)


@triton.jit
def matmul(a, b, out, side, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, side, 32):
        inner = start + tl.arange(0, 32)
        total = tl.dot(tl.load(a + row * side + inner[None, :]), tl.load(b + inner[:, None] * side + column), total)
    tl.store(out + row * side + column, total)


@triton.jit
def attention(q, k, v, out, length, TILE: tl.constexpr, DEPTH: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :]
    own = tl.program_id(0) * TILE * DEPTH + tile
    queries = tl.load(q + own)
    highest, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DEPTH), tl.float32)
    for start in range(0, length * DEPTH, TILE * DEPTH):
        scores = tl.dot(queries, tl.trans(tl.load(k + start + tile))) * DEPTH**-0.5
        higher = tl.maximum(highest, tl.max(scores, 1))
        powers, fading = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        total = tl.dot(powers.to(tl.float16), tl.load(v + start + tile), total * fading[:, None])
        highest, weight = higher, weight * fading + tl.sum(powers, 1)
    tl.store(out + own, total / weight[:, None])


def check(launch, inputs, expected, *sizes):
    found = torch.empty(expected.shape, device="cuda")
    launch(*[each.cuda() for each in inputs], found, *sizes)
    torch.testing.assert_close(found.cpu(), expected, atol=2e-3, rtol=2e-3)


torch.manual_seed(1)
torch.set_num_threads(1)  # idle threads spin, which would count as processor time
for width in (200, 1500):
    x, block = torch.randn(64, width), triton.next_power_of_2(width)
    check(gelu[(triton.cdiv(x.numel(), block),)], [x], torch.nn.functional.gelu(x), x.numel(), block)
    check(softmax[(64,)], [x], x.softmax(1), width, block)
    check(normalize[(64,)], [x], torch.nn.functional.layer_norm(x, [width]), width, block)
    check(running_sum[(64,)], [x], x.cumsum(1), width, block)
for tile in (32, 64, 128):
    a, b = torch.randn(2, 256, 256).half()
    check(matmul[(256 // tile, 256 // tile)], [a, b], a.float() @ b.float(), 256, tile)
for depth in (32, 64, 128):
    q, k, v = torch.randn(3, 256, depth).half()
    check(attention[(4,)], [q, k, v], (q.float() @ k.float().T * depth**-0.5).softmax(1) @ v.float(), 256, 64, depth)
print("ok")
