"""Flax with Optax, and work that is spread over two GPUs, against the CPU. Names on the command line choose cases."""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

jax.config.update("jax_default_matmul_precision", "highest")
jax.config.update("jax_num_cpu_devices", 2)
x = np.random.default_rng(1).standard_normal((4, 8, 8, 4), np.float32)


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, images):
        tokens = nn.Dense(16)(images.reshape(4, 8, 32))
        tokens += nn.SelfAttention(2)(nn.LayerNorm()(tokens))
        return nn.Dense(4)(nn.gelu(nn.Dense(32)(tokens)).mean(1))


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, images):
        hidden = nn.max_pool(nn.relu(nn.Conv(8, (3, 3))(images)), (2, 2), (2, 2))
        hidden = nn.ConvTranspose(4, (2, 2), (2, 2))(nn.Conv(8, (3, 3), feature_group_count=8)(hidden))
        return nn.Dense(4)(hidden.reshape(4, -1))


def losses(model, devices):
    """The batch is split among the devices."""
    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(1e-2, eps=1e-4))
    mesh = Mesh(devices, "batch")

    def loss(weights, images):
        return optax.softmax_cross_entropy_with_integer_labels(model.apply(weights, images), jnp.arange(4)).mean()

    @jax.jit
    def step(weights, state, images):
        value, gradients = jax.value_and_grad(loss)(weights, images)
        updates, state = optimiser.update(gradients, state, weights)
        return value, optax.apply_updates(weights, updates), state

    with jax.default_device(jax.devices("cpu")[0]):
        weights = model.init(jax.random.key(0), x)
        state = jax.device_put((weights, optimiser.init(weights)), NamedSharding(mesh, Spec()))
    images, values = jax.device_put(x, NamedSharding(mesh, Spec("batch"))), []
    for _ in range(4):
        value, *state = step(*state, images)
        values.append(float(value))
    assert values[-1] < values[0]
    return values


def collectives(devices):
    def exchange(part):
        passed_on = lax.ppermute(part, "i", [(0, 1), (1, 0)])
        summed = lax.psum_scatter(lax.all_gather(part, "i", tiled=True), "i", tiled=True)
        return lax.psum(part, "i") + lax.pmax(part, "i") * passed_on + summed + lax.all_to_all(part, "i", 0, 0)

    return jax.jit(jax.shard_map(exchange, mesh=Mesh(devices, "i"), in_specs=Spec("i"), out_specs=Spec("i")))(x)


CASES = {
    "transformer": lambda devices: losses(Transformer(), devices[:1]),
    "convolutional": lambda devices: losses(Convolutional(), devices[:1]),
    "data-parallel": lambda devices: losses(Transformer(), devices),
    "collectives": collectives,
    "copy-between": lambda devices: jax.device_put(jax.device_put(x, devices[0]) * 2, devices[1]) + 1,
}

for name in sys.argv[1:] or CASES:
    ours, theirs = (CASES[name](jax.devices(kind)) for kind in ("gpu", "cpu"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4, err_msg=name)
print("ok")
