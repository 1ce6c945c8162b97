"""Everyday JAX on the GPU, against JAX on the CPU. Names on the command line choose among the cases."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_default_matmul_precision", "highest")
draw = np.random.default_rng(1).standard_normal
x, y = draw((2, 32, 48), np.float32)


def definite(a):
    return a @ a.T / 48 + jnp.eye(32)


def recurrent(a, b):
    def step(state, row):
        return (jnp.tanh(state @ a + row)[:32],) * 2

    return lax.scan(step, a[:, 0] / 9, b[:6])[1].sum()


def convolution(a, b, **options):
    images, filters = a.reshape(2, 4, 12, 16), b.ravel()[: 6 * 4 * 9].reshape(6, 4, 3, 3)
    return lax.conv_general_dilated(images, filters, (1, 2), "SAME", **options)


def pooled(a):
    return lax.reduce_window(a.reshape(2, 4, 12, 16), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").sum()


def drawn():
    keys = jax.random.split(jax.random.key(7), 4)
    numbers = jax.random.normal(keys[0], (100,)), jax.random.uniform(keys[1], (100,))
    return *numbers, jax.random.permutation(keys[2], 100), jax.random.randint(keys[3], (9,), 0, 99)


def rebuilt(left, middle, right):
    return middle, left * middle @ right


def spectrum(a):
    values, vectors = jnp.linalg.eigh(a)
    return rebuilt(vectors, values, vectors.T)


CASES = {
    "elementwise": lambda a, b: jnp.where(a > 0, jnp.exp(a) * jnp.sin(b), jax.nn.gelu(a) + jax.scipy.special.erf(b)),
    "reductions": lambda a, b: (a.sum(), a.max(0), b.std(1), a.argmin(0), jax.nn.softmax(a), a.cumsum(1)),
    "odd-sizes": lambda a, b: [
        lax.optimization_barrier(a[0, :size].astype(kind)).max() for size in (3, 7) for kind in ("f", "e", "i1")
    ],
    "narrow-scatters": lambda a, b: [
        (a[0, :7] * 9).astype(kind).at[b[:3, :7].argmax(1).at[:2].set(6)].max(True) for kind in ("e", "i1", "?")
    ],
    "indexing": lambda a, b: (a[b.argmax(0), ::-2], a.at[b.argmax(0)].add(1), jnp.pad(a, 2).T),
    "types": lambda a, b: [(a * 9).astype(kind) * 2 for kind in (jnp.float16, jnp.bfloat16, jnp.int8, jnp.complex64)],
    "products": lambda a, b: (a @ b.T, jnp.einsum("bij,bkj->bik", a.reshape(4, 8, 48), b.reshape(4, 8, 48))),
    "narrow-products": lambda a, b: [
        jnp.dot(
            (a * 4).astype(jnp.int8).astype(kind), (b.T * 4).astype(jnp.int8).astype(kind), preferred_element_type=to
        )
        for kind, to in ((jnp.float16, jnp.float32), (jnp.bfloat16, jnp.float32), (jnp.int8, jnp.int32))
    ],
    "dense-layers": lambda a, b: (jax.nn.relu(a @ b.T + a[:, 0]), jax.nn.gelu(b @ a.T + b[:, 0])),
    "grad-of-scan": lambda a, b: jax.grad(recurrent)(a / 9, b),
    "vmap": lambda a, b: jax.vmap(jax.grad(lambda row, other: jnp.tanh(row @ other)))(a / 9, b),
    "control": lambda a, b: (
        lax.while_loop(lambda v: v.max() < 99, lambda v: v * 2, a),
        lax.cond(a[0, 0] > 0, jnp.sin, jnp.cos, b),
    ),
    "random": lambda a, b: drawn(),
    "sort": lambda a, b: (a.sort(1), b.argsort(0), lax.top_k(a, 3)),
    "long-sort": lambda a, b: (jnp.outer(a[0], b).ravel().sort(), (jnp.arange(70_000) * 7919 % 1000).argsort()),
    "solve": lambda a, b: (
        jnp.linalg.solve(definite(a), b),
        jnp.linalg.inv(definite(b)),
        jnp.linalg.slogdet(a[:, :32]),
    ),
    "cholesky": lambda a, b: jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(definite(a)), True), b),
    "qr": lambda a, b: jnp.matmul(*jnp.linalg.qr(a.T)),
    "eigh": lambda a, b: spectrum(definite(a)),
    "svd": lambda a, b: rebuilt(*jnp.linalg.svd(a, full_matrices=False)),
    "batched-linalg": lambda a, b: [
        routine(jax.vmap(definite)(jnp.stack([a, b]))[:, :8, :8])
        for routine in (jnp.linalg.inv, jnp.linalg.cholesky, jnp.linalg.eigvalsh, jnp.linalg.svdvals)
    ],
    "tridiagonal": lambda a, b: lax.linalg.tridiagonal_solve(a[0].at[0].set(0), a[1] + 9, a[2].at[-1].set(0), b.T),
    "fft": lambda a, b: (jnp.fft.irfft2(jnp.fft.rfft2(a)), jnp.fft.fft(b)),
    "convolution": convolution,
    "grad-of-convolution": jax.grad(lambda a, b: jnp.tanh(convolution(a, b / 9, rhs_dilation=(2, 1))).sum(), (0, 1)),
    "grad-of-pooling": lambda a, b: jax.grad(pooled)(a),
    "attention": lambda a, b: jax.nn.dot_product_attention(
        a.reshape(2, 16, 3, 16), b.reshape(2, 16, 3, 16), a.reshape(2, 16, 3, 16), is_causal=True
    ),
    "callback": lambda a, b: jax.pure_callback(np.tanh, a, a * b) + 1,
}

for name in sys.argv[1:] or CASES:
    ours, theirs = (jax.jit(CASES[name])(*jax.device_put((x, y), jax.devices(kind)[0])) for kind in ("gpu", "cpu"))
    for found, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(found.astype(complex), expected.astype(complex), rtol=2e-4, atol=2e-4, err_msg=name)
assert jnp.ones(3).device.platform == "gpu"
print("ok")
