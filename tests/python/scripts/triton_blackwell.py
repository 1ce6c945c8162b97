"""Triton's products on Blackwell, against PyTorch on the host. Prints the name of each that is right."""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
HAS_TENSOR_MEMORY = torch.cuda.get_device_capability()[0] == 10
torch.manual_seed(0)
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


def small(*shape):
    return torch.randint(-3, 4, shape).float()


@triton.jit
def tile(pointer, rows: tl.constexpr, columns: tl.constexpr, down, across):
    return pointer + tl.arange(0, rows)[:, None] * down + tl.arange(0, columns)[None, :] * across


@triton.jit
def plain(a, b, out, a_down, a_across, b_down, b_across, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr):
    total = tl.zeros((m, n), out.dtype.element_ty)
    for start in range(0, k, 64):
        left = tl.load(tile(a + start * a_across, m, 64, a_down, a_across))
        right = tl.load(tile(b + start * b_down, 64, n, b_down, b_across))
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(tile(out, m, n, n, 1), total)


def product(inputs, sums=torch.float32, m=128, n=64, flipped=False, **options):
    a, b, out = small(m, 192), small(192, n), torch.empty(m, n, dtype=sums, device="cuda")
    left, right = (a.T.contiguous().T, b) if flipped else (a, b.T.contiguous().T)
    left, right = left.to(inputs).cuda(), right.to(inputs).cuda()
    plain[(1,)](left, right, out, *left.stride(), *right.stride(), m, n, 192, **options)
    return out, a @ b


@triton.jit
def chained(a, b, c, out, m: tl.constexpr):
    first = tl.dot(tl.load(tile(a, m, 64, 64, 1)), tl.load(tile(b, 64, 64, 64, 1)))
    tl.store(tile(out, m, 64, 64, 1), tl.dot(first.to(tl.float16), tl.load(tile(c, 64, 64, 64, 1))))


def chain(m):
    (a, b, c), out = (small(m, 64), small(64, 64), small(64, 64)), torch.empty(m, 64, device="cuda")
    chained[(1,)](a.half().cuda(), b.half().cuda(), c.half().cuda(), out, m)
    return out, a @ b @ c


@triton.jit
def scaled(a, a_scales, b, b_scales, out, left: tl.constexpr, right: tl.constexpr, run: tl.constexpr, n: tl.constexpr):
    a_bytes: tl.constexpr = 128 if left == "e2m1" else 256
    b_bytes: tl.constexpr = 128 if right == "e2m1" else 256
    total = tl.dot_scaled(
        tl.load(tile(a, 128, a_bytes, a_bytes, 1)), tl.load(tile(a_scales, 128, 256 // run, 256 // run, 1)), left,
        tl.load(tile(b, b_bytes, n, 1, b_bytes)), tl.load(tile(b_scales, n, 256 // run, 256 // run, 1)), right,
    )  # fmt: skip
    tl.store(tile(out, 128, n, n, 1), total)


def scaled_operand(rows, name, run):
    if name == "e2m1":
        codes = torch.randint(0, 16, (rows, 256), dtype=torch.uint8)
        stored, values = codes[:, ::2] | codes[:, 1::2] << 4, FP4[codes.long()]
    else:
        values = small(rows, 256)
        stored = values.to(torch.float8_e4m3fn)
    exponents = torch.randint(-1, 2, (rows, 256 // run))
    factors = 2.0**exponents * (1.5 if run == 16 else 1)
    scales = factors.to(torch.float8_e4m3fn) if run == 16 else (exponents + 127).byte()
    return stored.cuda(), scales.cuda(), values * factors.repeat_interleave(run, 1)


def with_scales(left, right, run=32, n=128):
    (*a, a_values), (*b, b_values) = scaled_operand(128, left, run), scaled_operand(n, right, run)
    out = torch.empty(128, n, device="cuda")
    scaled[(1,)](*a, *b, out, left, right, run, n)
    return out, a_values @ b_values.T


@triton.jit
def persistent(a, b, out, specialised: tl.constexpr):
    for index in tl.range(tl.program_id(0), 4, 2, flatten=True, warp_specialize=specialised):
        row, column, total = index // 2 * 128, index % 2 * 128, tl.zeros((128, 128), tl.float32)
        for start in range(0, 256, 64):
            total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
        out.store([row, column], total.to(tl.float16))


def through_maps(**options):
    a, b, out = small(256, 256), small(256, 256), torch.empty(256, 256, dtype=torch.half, device="cuda")
    maps = [TensorDescriptor.from_tensor(each.half().cuda(), [128, 64]) for each in (a, b)]
    persistent[(2,)](*maps, TensorDescriptor.from_tensor(out, [128, 128]), num_stages=2, **options)
    return out, a @ b.T


@triton.jit
def moving_rows(source, target, picked, placed):
    rows = tl.make_tensor_descriptor(source, [64, 128], [128, 1], [1, 64]).gather(
        tl.load(picked + tl.arange(0, 32)), 64
    )
    tl.make_tensor_descriptor(target, [32, 64], [64, 1], [1, 64]).scatter(rows, tl.load(placed + tl.arange(0, 32)), 0)


def gather_and_scatter():
    source, picked, placed = small(64, 128), torch.randint(0, 64, (32,)), torch.randperm(32)
    out = torch.empty(32, 64, dtype=torch.half, device="cuda")
    moving_rows[(1,)](source.half().cuda(), out, picked.int().cuda(), placed.int().cuda())
    return out, source[picked, 64:][placed.argsort()]


CASES = {
    "half": lambda: product(torch.half, torch.half),
    "bfloat_flipped": lambda: product(torch.bfloat16, m=64, flipped=True),
    "tf32": lambda: product(torch.float32, num_stages=1),
    "tf32_flipped": lambda: product(torch.float32, flipped=True, num_stages=1),
    "fp8": lambda: product(torch.float8_e5m2, m=64, n=128, num_warps=8),
    "fp8_flipped": lambda: product(torch.float8_e4m3fn, flipped=True),
    "int8": lambda: product(torch.int8, torch.int32),
    "chain": lambda: chain(128),
    "short_chain": lambda: chain(64),
    "mxfp8": lambda: with_scales("e4m3", "e4m3"),
    "mxfp8_by_mxfp4": lambda: with_scales("e4m3", "e2m1"),
    "mxfp4": lambda: with_scales("e2m1", "e2m1", n=256),
    "nvfp4": lambda: with_scales("e2m1", "e2m1", run=16),
    "maps": lambda: through_maps(specialised=False),
}
if HAS_TENSOR_MEMORY:
    CASES |= {
        "specialised": lambda: through_maps(specialised=True),
        "two_blocks": lambda: product(torch.half, m=256, n=128, num_ctas=2),
        "gather_and_scatter": gather_and_scatter,
    }
for name in sys.argv[1:] or CASES:
    found, expected = CASES[name]()
    print(name if torch.equal(found.cpu().float(), expected) else f"{name} is wrong", flush=True)
