"""A Pallas kernel whose last block reaches past the end of its arrays."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton


def double(source, target):
    block = pl.ds(pl.program_id(0) * 64, 64)
    target[block] = source[block] * 2  # out-of-bounds


x = jnp.arange(100.0)
call = pl.pallas_call(double, x, grid=(2,), compiler_params=triton.CompilerParams())
print(jax.jit(call)(x).sum())
