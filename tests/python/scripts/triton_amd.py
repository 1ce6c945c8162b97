"""Triton's AMD back end on managed memory, against NumPy. The arguments name the checks; with none, all run."""

import ctypes
import sys

import numpy as np
import triton
import triton.language as tl


class WithoutTorch:
    """As in an environment that has only Triton."""

    @staticmethod
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)


sys.meta_path.insert(0, WithoutTorch)
hip = ctypes.CDLL("libamdhip64.so")
random = np.random.default_rng(1)
TARGET = triton.runtime.driver.active.get_current_target().arch
TYPES = {"float16": tl.float16, "float32": tl.float32, "float64": tl.float64, "int8": tl.int8, "int32": tl.int32}


class Managed:
    """A copy of an array, with what Triton asks of a tensor."""

    def __init__(self, array, dtype=None):
        pointer = ctypes.c_void_p()
        assert hip.hipMallocManaged(ctypes.byref(pointer), ctypes.c_size_t(array.nbytes), 1) == 0
        memory = (ctypes.c_char * array.nbytes).from_address(pointer.value)
        self.array = np.frombuffer(memory, array.dtype).reshape(array.shape)
        self.array[...] = array
        self.dtype = dtype or TYPES.get(array.dtype.name, tl.uint8)

    def data_ptr(self):
        return self.array.ctypes.data

    def ptr_range(self):
        """Lets the compiler use buffer instructions."""
        return self.array.nbytes

    def result(self):
        assert hip.hipDeviceSynchronize() == 0
        return self.array


def values_of(codes, exponent_bits, mantissa_bits, bias):
    codes = codes.astype(int)
    exponent, mantissa = (codes >> mantissa_bits) % (1 << exponent_bits), codes % (1 << mantissa_bits)
    size = (mantissa + (exponent > 0) * (1 << mantissa_bits)) * 2.0 ** (np.maximum(exponent, 1) - bias - mantissa_bits)
    return np.where(codes >> (exponent_bits + mantissa_bits), -size, size)


def byte_floats(shape):
    """Codes that are ordinary numbers, Triton's name for the card's E4M3, and the values."""
    codes = (random.integers(0x28, 0x48, shape) | random.integers(0, 2, shape) << 7).astype(np.uint8)
    dtype, bias = (tl.float8e4b8, 8) if TARGET == "gfx942" else (tl.float8e4nv, 7)
    return codes, dtype, values_of(codes, 4, 3, bias)


@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 512)], key=["n"], warmup=1, rep=1)
@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def check_autotuned_sum():
    x, y = random.random((2, 1000), np.float32)
    out = Managed(np.zeros(1000, np.float32))
    add[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](Managed(x), Managed(y), out, 1000)
    np.testing.assert_array_equal(out.result(), x + y)


@triton.jit
def rows(x, softmax, running, largest, total, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * n + at, at < n, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(softmax + row * n + at, (powers / tl.sum(powers)).to(tl.bfloat16), at < n)
    tl.store(running + row * n + at, tl.cumsum(powers), at < n)
    tl.store(largest + row, tl.argmax(values, 0))
    tl.atomic_add(total + at, values, at < n)


def check_reductions():
    x = random.normal(size=(6, 300)).astype(np.float32)
    softmax, running = Managed(np.zeros(x.shape, np.uint16), tl.bfloat16), Managed(np.zeros_like(x))
    largest, total = Managed(np.zeros(6, np.int32)), Managed(np.zeros(300, np.float32))
    rows[2, 3](Managed(x), softmax, running, largest, total, 300, 512)
    powers = np.exp(x - x.max(1, keepdims=True))
    widened = (softmax.result().astype(np.uint32) << 16).view(np.float32)
    np.testing.assert_allclose(widened, powers / powers.sum(1, keepdims=True), rtol=2**-8)
    np.testing.assert_allclose(running.result(), powers.cumsum(1), rtol=1e-5)
    np.testing.assert_array_equal(largest.result(), x.argmax(1))
    np.testing.assert_allclose(total.result(), x.sum(0), atol=1e-5)


@triton.jit
def product(a, b, out, N: tl.constexpr, K: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr):
    i, j = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    sums = tl.zeros((TILE, TILE), out.dtype.element_ty)
    for start in range(0, K, STEP):
        k = start + tl.arange(0, STEP)
        left, right = tl.load(a + i[:, None] * K + k), tl.load(b + k[:, None] * N + j)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(out + i[:, None] * N + j, sums)


def check_products():
    """Sums of these are exact, so every element must be in its place."""
    whole = random.integers(-9, 9, (2, 128, 256))
    codes, byte_type, values = byte_floats(whole.shape)
    bfloats = (whole.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    for stored, dtype, meant, tile, step in (
        (whole.astype(np.float16), None, whole, 64, 32),
        (bfloats, tl.bfloat16, whole, 16, 64),
        (whole.astype(np.float32), None, whole, 32, 16),
        (whole.astype(np.int8), None, whole, 64, 64),
        (codes, byte_type, values, 64, 128),
    ):
        out = Managed(np.zeros((128, 128), np.int32 if stored.dtype == np.int8 else np.float32))
        a, b = Managed(stored[0], dtype), Managed(stored[1].T, dtype)
        product[128 // tile, 128 // tile](a, b, out, 128, 256, tile, step)
        np.testing.assert_array_equal(out.result(), meant[0] @ meant[1].T, err_msg=str(a.dtype))


@triton.jit
def attention(q, k, v, out, N: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr):
    i, d = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, D)
    query = tl.load(q + i[:, None] * D + d)
    top, weight, sums = (
        tl.full((TILE,), -1e30, tl.float32),
        tl.zeros((TILE,), tl.float32),
        tl.zeros((TILE, D), tl.float32),
    )
    for start in range(0, N, TILE):
        j = start + tl.arange(0, TILE)
        scores = tl.where(i[:, None] >= j, tl.dot(query, tl.load(k + j * D + d[:, None])), -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        powers, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        sums = tl.dot(powers.to(tl.float16), tl.load(v + j[:, None] * D + d), sums * shrink[:, None])
        top, weight = new_top, weight * shrink + tl.sum(powers, 1)
    tl.store(out + i[:, None] * D + d, sums / weight[:, None])


def check_attention():
    inputs = (random.normal(size=(3, 128, 32)) / 2).astype(np.float16)
    out = Managed(np.zeros((128, 32), np.float32))
    attention[(2,)](*map(Managed, inputs), out, 128, 32, 64)
    q, k, v = inputs.astype(float)
    powers = np.tril(np.exp(q @ k.T))
    np.testing.assert_allclose(out.result(), powers @ v / powers.sum(1, keepdims=True), atol=2e-3)


@triton.jit
def convert(x, out, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


def check_conversions():
    codes, dtype, values = byte_floats(1024)
    wide, narrow = Managed(np.zeros(1024, np.float16)), Managed(np.zeros_like(codes), dtype)
    convert[(1,)](Managed(codes, dtype), wide, 1024)
    np.testing.assert_array_equal(wide.result(), values)
    convert[(1,)](Managed((values * random.uniform(0.98, 1.02, 1024)).astype(np.float32)), narrow, 1024)
    np.testing.assert_array_equal(narrow.result(), codes)
    convert[(1,)](Managed(np.full(1024, 1e6, np.float32)), narrow, 1024)
    assert set(narrow.result()) == {0x7F if dtype == tl.float8e4b8 else 0x7E}  # Triton saturates


@triton.jit
def scaled_product(a, a_scales, b, b_scales, out, N: tl.constexpr, K: tl.constexpr, LEFT: tl.constexpr):
    i, blocks, pairs = tl.arange(0, N), tl.arange(0, K // 32), tl.arange(0, K // 2)
    ROW: tl.constexpr = K // 2 if LEFT == "e2m1" else K
    left, right = tl.load(a + i[:, None] * ROW + tl.arange(0, ROW)), tl.load(b + pairs[:, None] * N + i)
    at = i[:, None] * (K // 32) + blocks
    sums = tl.dot_scaled(left, tl.load(a_scales + at), LEFT, right, tl.load(b_scales + at), "e2m1")
    tl.store(out + i[:, None] * N + i, sums)


def check_scaled_products():
    for size, left in ((32, "e4m3"), (16, "e4m3"), (32, "e2m1")):
        nibbles = random.integers(0, 16, (2, size, 128), np.uint8)
        (a, b), (a_values, b_values) = nibbles[..., ::2] | nibbles[..., 1::2] << 4, values_of(nibbles, 2, 1, 1)
        if left == "e4m3":
            a = byte_floats((size, 128))[0]
            a_values = values_of(a, 4, 3, 7)
        scales = random.integers(125, 129, (2, size, 4), np.uint8)
        factors = np.repeat(2.0 ** (scales.astype(int) - 127), 32, axis=2)
        out = Managed(np.zeros((size, size), np.float32))
        scaled_product[(1,)](Managed(a), Managed(scales[0]), Managed(b.T), Managed(scales[1]), out, size, 128, left)
        np.testing.assert_array_equal(out.result(), (a_values * factors[0]) @ (b_values * factors[1]).T, err_msg=left)


for name in sys.argv[1:] or [name.removeprefix("check_") for name in list(globals()) if name.startswith("check_")]:
    globals()[f"check_{name}"]()
print("ok")
