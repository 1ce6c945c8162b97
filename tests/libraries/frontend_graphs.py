"""Graphs that NVIDIA's frontend builds, compared with NumPy in double precision. It passes on an H200 too.

It prints a line for each case, with the largest error relative to the largest value, and fails if one is too large.
"""

import sys

import cudnn
import numpy as np
from sweep.calling import Device

HALF, FLOAT = cudnn.data_type.HALF, cudnn.data_type.FLOAT
TYPES = {"f2": HALF, "f4": FLOAT, "i4": cudnn.data_type.INT32, "i8": cudnn.data_type.INT64}
TOLERANCE = 0.005
BATCH, HEADS, QUERIES, KEYS, SIZE = 2, 4, 40, 72, 32
rng, handle = np.random.default_rng(0), cudnn.create_handle()


class Graph:
    def __init__(self):
        self.graph = cudnn.pygraph(
            io_data_type=HALF, intermediate_data_type=FLOAT, compute_data_type=FLOAT, handle=handle
        )
        self.memory, self.orders = {}, {}

    def _place(self, tensor, values, order):
        order = order or tuple(range(values.ndim))
        self.memory[tensor], self.orders[tensor] = Device(values.transpose(order)), np.argsort(order)
        strides = np.array(self.memory[tensor].array.strides)[np.argsort(order)] // values.itemsize
        return tensor.set_dim(values.shape).set_stride(strides.tolist()).set_data_type(TYPES[values.dtype.str[1:]])

    def input(self, values, order=None):
        return self._place(self.graph.tensor(dim=values.shape, stride=[1] * values.ndim), values, order)

    def number(self, value):
        tensor = self.graph.tensor(dim=[1] * 4, stride=[1] * 4, data_type=FLOAT, is_pass_by_value=True)
        self.memory[tensor] = np.array([value], "f4")
        return tensor

    def output(self, tensor, shape, dtype="f2", order=None):
        return self._place(tensor.set_output(True), np.zeros(shape, dtype), order)

    def run(self, *outputs):
        self.graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        work = Device(np.zeros(self.graph.get_workspace_size(), "u1"))
        pointers = {key: getattr(each, "address", None) or each.ctypes.data for key, each in self.memory.items()}
        self.graph.execute(pointers, work.address, handle=handle)
        return [self.memory[each].get().transpose(self.orders[each]) for each in outputs]


def halves(*shape):
    return rng.normal(size=shape).astype("f2")


def column(values, dtype="i4"):
    return np.array(values, dtype).reshape(-1, 1, 1, 1)


def reference_attention(q, k, v, do, bias, allowed, factors):
    """The output, and the gradients of q, k, v and the bias."""
    sharing = HEADS // k.shape[1]
    q, do, k, v = np.float64(q), np.float64(do), np.float64(k).repeat(sharing, 1), np.float64(v).repeat(sharing, 1)
    weights = np.exp(q @ k.mT * 0.2 + bias) * allowed
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    by_weights = do @ v.mT * factors
    by_scores = weights * (by_weights - (by_weights * weights).sum(-1, keepdims=True))
    dk, dv = by_scores.mT @ q * 0.2, (weights * factors).mT @ do
    dk, dv = (each.reshape(BATCH, -1, sharing, KEYS, SIZE).sum(2) for each in (dk, dv))
    return weights * factors @ v, by_scores @ k * 0.2, dk, dv, by_scores.sum(0, keepdims=True)


def attention(kv_heads=HEADS, bias=False, padded=False, dropout=0, **masks):
    q, do = halves(BATCH, HEADS, QUERIES, SIZE), halves(BATCH, HEADS, QUERIES, SIZE)
    k, v = halves(BATCH, kv_heads, KEYS, SIZE), halves(BATCH, kv_heads, KEYS, SIZE)
    added, lengths = halves(1, HEADS, QUERIES, KEYS) * bias, (column([33, 40]), column([72, 19]))
    rows, columns = np.indices((QUERIES, KEYS))
    allowed = (rows < lengths[0]) & (columns < lengths[1]) if padded else np.ones((1, 1, 1, 1), bool)
    if masks.get("use_causal_mask"):
        allowed = allowed & (columns <= rows) & (columns > rows - masks.get("sliding_window_length", KEYS))
    if masks.get("use_causal_mask_bottom_right"):
        allowed = allowed & (columns <= rows + KEYS - QUERIES)
    slopes = 2 ** (-8 * np.arange(1, HEADS + 1) / HEADS).reshape(-1, 1, 1) * masks.get("use_alibi_mask", 0)

    def options(graph):
        given = {"attn_scale": 0.2, "bias": graph.input(added) if bias else None, **masks}
        if padded:
            given |= {"use_padding_mask": True, "seq_len_q": graph.input(lengths[0])}
            given |= {"seq_len_kv": graph.input(lengths[1])}
        if dropout:
            given["dropout"] = dropout, graph.input(column([12], "i8")), graph.input(column([16], "i8"))
        return given

    forward = Graph()
    mask = forward.input(np.ones((BATCH, HEADS, QUERIES, KEYS), "f4")) if dropout else None
    inputs = map(forward.input, (q, k, v))
    o, statistics = forward.graph.sdpa(*inputs, generate_stats=True, rng_dump=mask, **options(forward))
    outputs = forward.output(o, q.shape), forward.output(statistics, (*q.shape[:3], 1), "f4"), *[mask] * bool(dropout)
    o, statistics, *kept = forward.run(*outputs)

    backward = Graph()
    d_bias = backward.input(np.zeros_like(added)) if bias else None
    inputs = map(backward.input, (q, k, v, o, do, statistics))
    gradients = backward.graph.sdpa_backward(*inputs, dBias=d_bias, **options(backward))
    outputs = [backward.output(each, like.shape) for each, like in zip(gradients, (q, k, v), strict=True)]
    factors = kept[0] / (1 - dropout) if dropout else 1
    assert not dropout or abs(kept[0].mean() - (1 - dropout)) < 0.03
    wanted = reference_attention(q, k, v, do, added + slopes * (columns - rows), allowed, factors)
    return zip([o, *backward.run(*outputs, *[d_bias] * bias)], wanted, strict=False)


def paged_attention(**masks):
    graph, q, lengths = Graph(), halves(BATCH, HEADS, QUERIES, SIZE), (column([40, 40]), column([48, 19]))
    pages, table = halves(2, 6, HEADS, 16, SIZE), rng.permutation(6).astype("i4").reshape(BATCH, 1, 3, 1)
    o, _ = graph.graph.sdpa(
        graph.input(q), *map(graph.input, pages), generate_stats=False, attn_scale=0.2, use_padding_mask=True,
        seq_len_q=graph.input(lengths[0]), seq_len_kv=graph.input(lengths[1]), paged_attention_max_seq_len_kv=48,
        paged_attention_k_table=graph.input(table), paged_attention_v_table=graph.input(table), **masks,
    )  # fmt: skip
    gathered = pages[:, table.reshape(BATCH, 3)].swapaxes(2, 3).reshape(2, BATCH, HEADS, 48, SIZE)
    k, v = np.pad(gathered, [(0, 0)] * 3 + [(0, KEYS - 48), (0, 0)])
    allowed = (np.arange(KEYS) < lengths[1]) & (np.tri(QUERIES, KEYS, dtype=bool) | (not masks))
    return zip(graph.run(graph.output(o, q.shape)), reference_attention(q, k, v, q, 0, allowed, 1), strict=False)


def fused_convolution():
    graph, last = Graph(), (0, 2, 3, 1)
    x, w, bias = halves(2, 16, 9, 8), halves(32, 16, 3, 3), halves(1, 32, 1, 1)
    y = graph.graph.conv_fprop(
        graph.input(x, last), graph.input(w, last), padding=[1, 1], stride=[2, 1], dilation=[1, 1]
    )
    y = graph.graph.leaky_relu(graph.graph.bias(y, graph.input(bias, last)), negative_slope=0.125)
    padded = np.pad(np.float64(x), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2]
    sums = np.einsum("nchwrs,kcrs->nkhw", windows, w) + bias
    return zip(graph.run(graph.output(y, sums.shape, order=last)), [np.maximum(sums, sums / 8)], strict=True)


def fused_product():
    graph, a, b, bias = Graph(), halves(3, 24, 32), halves(3, 32, 16), halves(1, 1, 16)
    c = graph.graph.tanh(graph.graph.bias(graph.graph.matmul(graph.input(a), graph.input(b)), graph.input(bias)))
    sums = np.float64(a) @ b + bias
    return zip(graph.run(graph.output(c, sums.shape)), [np.tanh(sums)], strict=True)


def normalization(name, centred):
    graph, x, scale, bias = Graph(), halves(12, 64, 1, 1), halves(1, 64, 1, 1), halves(1, 64, 1, 1)
    inputs = {"input": graph.input(x), "scale": graph.input(scale), "bias": graph.input(bias)}
    phase = cudnn.norm_forward_phase.TRAINING
    y, *statistics = getattr(graph.graph, name)(norm_forward_phase=phase, epsilon=graph.number(0.01), **inputs)
    shifted = x - np.float64(x).mean(1, keepdims=True) * centred
    inverse = (np.mean(shifted**2, 1, keepdims=True) + 0.01) ** -0.5
    statistics = [graph.output(each, inverse.shape, "f4") for each in statistics]
    found = graph.run(graph.output(y, x.shape), statistics[-1])
    return zip(found, [shifted * inverse * scale + bias, inverse], strict=True)


CASES = {
    "attention": attention,
    "causal attention": lambda: attention(use_causal_mask=True),
    "causal attention from the end": lambda: attention(use_causal_mask_bottom_right=True),
    "attention in a window": lambda: attention(use_causal_mask=True, sliding_window_length=9),
    "attention with ALiBi": lambda: attention(use_causal_mask=True, use_alibi_mask=True),
    "attention with a bias": lambda: attention(bias=True),
    "padded attention": lambda: attention(padded=True),
    "attention with shared heads": lambda: attention(kv_heads=2, padded=True, use_causal_mask=True),
    "attention with dropout": lambda: attention(dropout=0.25),
    "paged attention": paged_attention,
    "causal paged attention": lambda: paged_attention(use_causal_mask=True),
    "fused convolution": fused_convolution,
    "fused product": fused_product,
    "layer normalisation": lambda: normalization("layernorm", centred=True),
    "RMS normalisation": lambda: normalization("rmsnorm", centred=False),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        error = np.max([abs(found - wanted).max() / abs(wanted).max() for found, wanted in CASES[name]()])
        print(f"{name}: {error:.1e}", flush=True)
        assert error < TOLERANCE
