"""Everyday TensorFlow and Keras on the GPU, against the CPU. Names on the command line choose among the cases."""

import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

tf.config.experimental.enable_tensor_float_32_execution(False)
x, y = np.random.default_rng(1).standard_normal((2, 32, 48), np.float32)


def definite(a):
    return a @ tf.transpose(a) / 48 + tf.eye(32)


def gradients(function, *inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = tf.reduce_sum(tf.tanh(function(*inputs)))
    return value, *map(tf.convert_to_tensor, tape.gradient(value, inputs))


def narrow(row):
    summed = tf.math.unsorted_segment_sum(tf.round(row), [2, 0, 1, 2, 2, 0, 1], 3)
    return summed, tf.reduce_max(row[:3]), row * row, tf.reduce_any(row > 5), tf.tensor_scatter_nd_add(row, [[6]], [1])


def layer(a, b):
    return tf.nn.relu(tf.matmul(a, b, transpose_b=True) + a[:, 0])


def convolved(a, b):
    images, filters = tf.reshape(a, (2, 12, 16, 4)), tf.reshape(b[:9, :24] / 9, (3, 3, 4, 6))
    return tf.nn.max_pool2d(
        tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, filters, 1, "SAME"), b[0, :6])), 2, 2, "SAME"
    )


def normalised(a, b):
    return tf.compat.v1.nn.fused_batch_norm(tf.reshape(a, (2, 12, 16, 4)), b[0, :4], b[1, :4])[0]


def trained(shape, make_layers, **options):
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input(shape), *make_layers(), layers.Flatten(), layers.Dense(4)])
    model.compile(keras.optimizers.Adam(epsilon=1e-3), keras.losses.SparseCategoricalCrossentropy(True), **options)
    inputs = x.reshape(32, *shape)
    losses = model.fit(inputs, np.arange(32) % 4, batch_size=16, epochs=2, shuffle=False, verbose=0).history["loss"]
    assert losses[1] < losses[0]
    return losses, model.predict(inputs, verbose=0)


def dense():
    return layers.Dense(16, "relu"), layers.LayerNormalization()


def convolutional():
    return layers.Conv2D(4, 3, padding="same", use_bias=False), layers.BatchNormalization(), layers.MaxPool2D()


CASES = {
    "elementwise": lambda a, b: tf.where(a > 0, tf.exp(a) * tf.sin(b), tf.sqrt(abs(a)) + tf.nn.gelu(b) ** 2),
    "types": lambda a, b: [tf.cast(a * 9, kind) * 2 for kind in (tf.float16, tf.float64, tf.int64, tf.complex64)],
    "reductions": lambda a, b: (tf.reduce_sum(a), tf.reduce_max(a, 0), tf.math.reduce_std(b, 1), tf.argmin(a, 0)),
    "scans": lambda a, b: (tf.cumsum(a, 1), tf.nn.softmax(b)),
    "indexing": lambda a, b: (
        tf.gather(a, tf.argmax(b, 0))[:, ::-2],
        tf.concat([a, b], 1),
        a[b > 1],
        tf.tile(a, (2, 1)),
    ),
    "odd-sizes": lambda a, b: [narrow(tf.cast(abs(a[0, :7]) * 9, kind)) for kind in (tf.float32, tf.float16)],
    "sort": lambda a, b: (tf.sort(a), tf.math.top_k(b, 3).indices, tf.unique(tf.argmax(a, 0))[0]),
    "products": lambda a, b: gradients(lambda a, b: tf.einsum("ij,kj->ik", a, b) @ a / 99, a, b),
    "embedding": lambda a, b: gradients(lambda a: tf.nn.embedding_lookup(a, tf.argmax(b, 0)), a),
    "random": lambda a, b: (tf.random.stateless_normal((99,), (1, 2)), tf.random.stateless_uniform((99,), (3, 4))),
    "linalg": lambda a, b: (
        tf.linalg.solve(definite(a), b),
        tf.linalg.cholesky(definite(a)),
        tf.linalg.eigvalsh(definite(b)),
        tf.linalg.svd(a, compute_uv=False),
        tf.matmul(*tf.linalg.qr(a)),
    ),
    "fft": lambda a, b: tf.signal.irfft2d(tf.signal.rfft2d(a)),
    "convolution": lambda a, b: gradients(convolved, a, b),
    "batch-normalisation": lambda a, b: gradients(normalised, a, b),
    "function": tf.function(layer),
    "xla": lambda a, b: tf.function(layer, jit_compile=True)(a, b),
    "keras-dense": lambda a, b: trained((48,), dense),
    "keras-without-xla": lambda a, b: trained((48,), dense, jit_compile=False),
    "keras-convolutional": lambda a, b: trained((4, 4, 3), convolutional),
    "keras-recurrent": lambda a, b: trained((6, 8), lambda: [layers.LSTM(8)]),
}

for name in sys.argv[1:] or CASES:
    results = []
    for device in ("GPU:0", "CPU:0"):
        with tf.device(device):
            results.append(tf.nest.flatten(CASES[name](tf.constant(x), tf.constant(y))))
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=name)
assert "GPU" in (tf.ones(3) * 2).device
print("ok")
