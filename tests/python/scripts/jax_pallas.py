"""Pallas kernels, through Triton and through Mosaic GPU, against NumPy. Names on the command line choose among them."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu, triton
from jax.experimental.pallas.ops.gpu import (
    attention,
    attention_mgpu,
    blackwell_matmul_mgpu,
    hopper_matmul_mgpu,
    layer_norm,
)

x, y, z = np.random.default_rng(1).standard_normal((3, 256, 128)).astype(np.float16)


def added(parameters):
    def add(left, right, out):
        out[...] = left[...] + right[...]

    rows = pl.BlockSpec((64, 128), lambda i: (i, 0))
    call = pl.pallas_call(add, x, grid=(4,), in_specs=[rows] * 2, out_specs=rows, compiler_params=parameters)
    return call(x, y), x + y


def product(left, right):
    return left.astype(np.float32) @ right.astype(np.float32)


def triton_product():
    @functools.partial(pl.pallas_call, out_shape=jnp.zeros((64, 64)), compiler_params=triton.CompilerParams())
    def multiply(left, right, out):
        out[...] = jnp.dot(left[...], right[...], preferred_element_type=jnp.float32)

    return multiply(x[:64], y[:128, :64]), product(x[:64], y[:128, :64])


def triton_normalisation():
    def gradient(normalise):
        return jax.grad(lambda rows: (normalise(rows, *y[:2].astype("f")) * z[:8]).sum())(x[None, :8].astype("f"))

    return gradient(layer_norm.layer_norm), gradient(layer_norm.layer_norm_reference)


def attended(function, scale):
    weights = np.exp(product(x[:, :64], y[:, :64].T) * scale)
    found = function(*(each[None, :, None, :64] for each in (x, y, z)))
    return found[0, :, 0], product(weights / weights.sum(1, keepdims=True), z[:, :64])


def mosaic_product():
    tuning = hopper_matmul_mgpu.TuningConfig(tile_m=64, tile_n=64, tile_k=64, max_concurrent_steps=2)
    return hopper_matmul_mgpu.matmul(x, y[:128], None, tuning), product(x, y[:128])


def mosaic_attention():
    tuning = attention_mgpu.TuningConfig(block_q=64, block_kv=64, max_concurrent_steps=2)
    return attended(lambda q, k, v: attention_mgpu.attention(q / 8, k, v, tuning), 1 / 8)


def blackwell_product(collective):
    tuning = blackwell_matmul_mgpu.TuningConfig(128, 128, 64, max_concurrent_steps=2, collective=collective)
    left, right = np.concatenate([x, y]), z.T.copy()
    return jax.jit(functools.partial(blackwell_matmul_mgpu.matmul_kernel, config=tuning))(left, right), product(
        left, right
    )


CASES = {
    "triton-sum": lambda: added(triton.CompilerParams()),
    "triton-product": triton_product,
    "triton-normalisation": triton_normalisation,
    "triton-attention": lambda: attended(functools.partial(attention.mha, segment_ids=None, sm_scale=1 / 8), 1 / 8),
    "mosaic-sum": lambda: added(mosaic_gpu.CompilerParams()),
    "mosaic-product": mosaic_product,
    "mosaic-attention": mosaic_attention,
}
FOR_BLACKWELL = {"one-block": lambda: blackwell_product(False), "two-blocks": lambda: blackwell_product(True)}

for name in sys.argv[1:] or CASES:
    np.testing.assert_allclose(*(CASES | FOR_BLACKWELL)[name](), rtol=2e-3, atol=2e-3, err_msg=name)
print("ok")
