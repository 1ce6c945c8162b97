"""Scaled dot-product attention, as one operation and as the graphs that NVIDIA's frontend builds for it."""

import numpy as np

from sweep.areas._dnn_graph import Graph, enumerated, finalized, or_refused, packed
from sweep.calling import numbers
from sweep.cases import sweep

BATCH, HEADS, QUERIES, KEYS = 2, 4, 24, 40
SUM, MAXIMUM = 0, 3
TOLERANCE = {"f2": 2**-8, "bf16": 2**-5, "f4": 2**-10}
LENGTHS = {"queries": [17, 24], "keys": [33, 9]}


def transposed(sizes):
    return *sizes[:2], sizes[3], sizes[2]


class Attention(Graph):
    """`options` may have causal, bias, padded, ragged, paged and shared (heads), and three for the edges.

    Those are empty (a sequence has no keys), idle (one has no queries) and blind (the bias masks whole rows).
    """

    def __init__(self, options, t, size, queries=QUERIES, keys=KEYS):
        super().__init__("nchw")
        self.options, self.t, self.size = options.split(), t, size
        self.kv_heads = 2 if "shared" in self.options else HEADS
        self.lengths = LENGTHS | ({"keys": [0, 9]} if "empty" in self.options else {})
        self.lengths |= {"queries": [0, 9]} if "idle" in self.options else {}
        padded = {"padded", "empty", "idle", "ragged"} & set(self.options)
        self.rows, self.columns = (self.column(each, "i4") if padded else None for each in self.lengths.values())
        self.scores, self.statistics = (BATCH, HEADS, queries, keys), (BATCH, HEADS, queries, 1)

    def column(self, values, t):
        return self.input(np.reshape(values, (-1, 1, 1, 1)), t)

    def sequences(self, of, result=False, flipped=False):
        shape = (BATCH, *((HEADS, self.scores[2]) if of == "queries" else (self.kv_heads, self.scores[3])), self.size)
        strides, values, offsets = packed(shape, (0, 2, 1, 3)), numbers("f8", *shape) / 2, None
        if "ragged" in self.options:
            offsets = self.column(np.cumsum([0, *self.lengths[of]]) * strides[2], "i4")
        if result:
            return self.output(shape, self.t, strides, offsets=offsets)
        return self.input(
            values.mT if flipped else values, self.t, transposed(strides) if flipped else strides, offsets=offsets
        )

    def indices(self, scores):
        return [self.pointwise("index", scores, to="i4", compute="i4", how={9: axis}) for axis in (2, 3)]

    def masked(self, scores, kept):
        return self.pointwise("select", scores, self.scalar(-np.inf), kept)

    def bias(self):
        values = numbers("f8", 1, *self.scores[1:])
        if "blind" in self.options:
            values[:, :, ::3] = -np.inf
        return values

    def scored(self, q, k, scale):
        scores = self.multiply(q, k, self.virtual(self.scores), m=self.rows, n=self.columns)
        scores = self.pointwise("mul", scores, scale)
        if "bias" in self.options:
            scores = self.pointwise("add", scores, self.input(self.bias(), self.t))
        if self.rows:
            pairs = zip(self.indices(scores), (self.rows, self.columns), strict=True)
            inside = [self.pointwise("lt", *pair, to="bool", compute="bool") for pair in pairs]
            scores = self.masked(scores, self.pointwise("and", *inside, to="bool", compute="bool"))
        return scores

    def causal(self, scores):
        if "causal" not in self.options:
            return scores
        return self.masked(scores, self.pointwise("ge", *self.indices(scores), to="bool", compute="bool"))

    def random_mask(self, mask, probability, seed, offset):
        how = finalized(32, {2300: enumerated(29, 0), 2305: probability})
        self.add(33, {2310: mask, 2311: self.column([seed], "i8"), 2312: how, 2313: self.column([offset], "i8")})
        return mask

    def forward(self, mask=None):
        q, k, v = self.sequences("queries"), self.sequences("keys", flipped=True), self.sequences("keys")
        scores = self.causal(self.scored(q, k, self.scalar(0.25)))
        top = self.reduce(MAXIMUM, scores, self.virtual(self.statistics))
        weights = self.pointwise("exp", self.pointwise("sub", scores, top))
        total = self.reduce(SUM, weights, self.virtual(self.statistics))
        self.pointwise("add", top, self.pointwise("log", total), to=self.output(self.statistics))
        weights = self.pointwise("div", weights, total, to="f4" if mask else self.t)
        if mask:
            weights = self.pointwise("mul", self.pointwise("mul", weights, mask), self.scalar(4 / 3), to=self.t)
        self.multiply(weights, v, self.sequences("queries", result=True), m=self.rows, k=self.columns)

    def key_gradient(self, scores, by_query):
        flipped = self.reshape(scores, self.virtual(transposed(scores.shape), self.t, transposed(scores.strides)))
        result, shared = self.sequences("keys", result=True), self.kv_heads != HEADS
        each_head = self.virtual((BATCH, HEADS, KEYS, self.size), self.t) if shared else result
        self.multiply(flipped, by_query, each_head, m=self.columns, k=self.rows)
        if shared:
            self.reduce(SUM, each_head, result)

    def backward(self):
        q, o, do = (self.sequences("queries") for _ in range(3))
        k, v, scale = self.sequences("keys", flipped=True), self.sequences("keys", flipped=True), self.scalar(0.25)
        sums = self.reduce(SUM, self.pointwise("mul", do, o), self.virtual(self.statistics))
        sums = self.pointwise("mul", sums, self.scalar(1), to=self.input(self.statistics))
        scores = self.pointwise("sub", self.scored(q, k, scale), self.input(numbers("f8", *self.statistics) / 4 + 3))
        weights = self.pointwise("exp", self.causal(scores))
        self.key_gradient(weights, do)
        by_weights = self.multiply(do, v, self.virtual(self.scores), m=self.rows, n=self.columns)
        by_scores = self.pointwise("mul", self.pointwise("sub", by_weights, sums), weights)
        if "bias" in self.options:
            self.reduce(SUM, by_scores, self.output((1, *self.scores[1:]), self.t))
        by_scores = self.pointwise("mul", by_scores, scale)
        self.key_gradient(by_scores, q)
        keys = self.reshape(k, self.virtual(transposed(k.shape), self.t, transposed(k.strides), offsets=k.offsets))
        dq = self.sequences("queries", result=True)
        total = dq if "bias" in self.options else self.input(np.zeros(q.shape))
        self.multiply(by_scores, keys, total, m=self.rows, k=self.columns)
        if total is not dq:
            self.pointwise("identity", total, to=dq)

    def paged(self):
        """A container of pages with 8 positions each, and its table."""
        table = np.random.default_rng(1).permutation(10).reshape(BATCH, 1, 5, 1)
        return self.input(numbers("f8", 10, self.kv_heads, 8, self.size) / 2, self.t), self.input(table, "i4")

    def whole(self):
        paged = "paged" in self.options
        (k, k_table), (v, v_table) = (self.paged() if paged else (self.sequences("keys"), None) for _ in range(2))
        attributes = {2800: self.sequences("queries"), 2801: k, 2802: v, 2804: self.output(self.statistics)}
        attributes |= {2803: self.sequences("queries", result=True), 2805: self.scalar(0.25)}
        self.add(41, attributes | {2807: k_table, 2808: v_table, 2809: self.rows, 2810: self.columns})


OPTIONS = [
    "",
    "causal",
    "bias",
    "padded",
    "empty",
    "ragged",
    "shared",
    "causal padded shared",
    "bias blind",
    "idle",
    "ragged shared",
]
SIZES = [32, 20, 128, 264]


@sweep("way options", "way t", "way size", way=["forward", "backward"], options=OPTIONS, t=TOLERANCE.keys(), size=SIZES)
@or_refused
def composite(way, options, t, size):
    graph = Attention(options, t, size)
    getattr(graph, way)()
    return graph.results(TOLERANCE[t])


@sweep(options=["", "padded", "empty", "idle", "ragged", "shared", "paged padded"], t=["f2", "bf16"], size=SIZES)
@or_refused
def whole(options, t, size):
    graph = Attention(options, t, size)
    graph.whole()
    return graph.results(TOLERANCE[t])


@sweep(
    sizes=[(QUERIES, KEYS), (64, 64), (136, 200), (1, 70)], probability=[0.75, 0.1], seed=[5, -(2**40) - 3],
    offset=[8, 2**35 + 1], kept=[True, False], size=[32, 128],
)  # fmt: skip
@or_refused
def dropout(sizes, probability, seed, offset, kept, size):
    graph = Attention("", "f2", size, *sizes)
    graph.forward(graph.random_mask((graph.output if kept else graph.virtual)(graph.scores), probability, seed, offset))
    return graph.results(TOLERANCE["f2"])
