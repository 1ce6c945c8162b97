"""Which graphs a card has no engine for, as found on an H200 and in NVIDIA's manual.

Each function gives the reasons that hold against a graph. They are the common ones, and not all that a card has.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import ml_dtypes
import numpy as np

from vgpu.libraries.dnn.graph.attributes import BOOL
from vgpu.libraries.dnn.graph.evaluation import Kernel
from vgpu.libraries.dnn.graph.graphs import Graph
from vgpu.libraries.dnn.graph.operations.attention import Attention, PagedLoad, RandomBits
from vgpu.libraries.dnn.graph.operations.convolutions import ConvolutionForward, ConvolutionPass
from vgpu.libraries.dnn.graph.operations.normalization import Norm, Normalization, NormalizationForward
from vgpu.libraries.dnn.graph.operations.pointwise import ADD, EXP, IDENTITY, RELU, Domain, Pointwise, Reduction
from vgpu.libraries.dnn.graph.operations.products import Product
from vgpu.libraries.dnn.graph.operations.resampling import POOLINGS, Mode, Padding, Resampling, ResamplingBackward
from vgpu.libraries.dnn.graph.operations.shaping import Concatenation, Reshape
from vgpu.libraries.dnn.graph.tensors import Tensor
from vgpu.libraries.dnn.tensors import BFLOAT16, CHANNELS_LAST, DOUBLE, FLOAT, HALF, INT32, is_packed
from vgpu.server.thread import Thread

Reasons = Iterator[str]
_INT8 = np.dtype("i1")
_FP8 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
# By the type of a product's factors, the types of arithmetic that it may have.
_ARITHMETIC = {
    FLOAT: (FLOAT,),
    DOUBLE: (DOUBLE,),
    HALF: (FLOAT, HALF),
    BFLOAT16: (FLOAT,),
    _INT8: (INT32,),
    **dict.fromkeys(_FP8, (FLOAT,)),
}
_POINTWISE_ARITHMETIC = {Domain.FLOATS: (FLOAT,), Domain.NUMBERS: (FLOAT, INT32), Domain.TRUTH: (BOOL, INT32)}
_READY_FUSIONS = [ADD], [ADD, RELU], [ADD, ADD], [ADD, ADD, RELU]  # after a convolution, in any layout
_AMPERE, _ADA = (8, 0), (8, 9)
_LARGEST_HEAD_FOR_GRADIENTS = 256
_HALF = Fraction(1, 2)


def _memory_tensors(graph: Graph) -> list[Tensor]:
    return [each for each in graph.tensors.values() if not each.virtual and not each.by_value]


def _of_the_gpu(thread: Thread, graph: Graph) -> Reasons:
    capability = thread.system.profile.major, thread.system.profile.minor
    if graph.kernel is Kernel.ATTENTION and capability < _AMPERE:
        yield "fused attention needs compute capability 8.0"
    if capability < _ADA and any(each.dtype in _FP8 for each in graph.tensors.values()):
        yield "8-bit floats need compute capability 8.9"


def _of_attention(graph: Graph) -> Reasons:
    products = graph.of_kind(Product)
    inputs = [tensor for each in (*products, *graph.of_kind(Attention)) for tensor in each.inputs()[:2]]
    if any(len(each.shape) != 4 for each in inputs):
        yield "a graph with several matrix products must be attention, over 4 dimensions"
        return
    if len(products) == 2 and not any(each.how.mode is EXP for each in graph.of_kind(Pointwise)):
        yield "two matrix products need a softmax between them"
    heads = [each.shape[3 if each.strides[3] == 1 else 2] for each in inputs if not each.virtual]
    if any(size % 8 for size in heads):
        yield "the size of a head must be a multiple of 8"
    takes_floats = any(each.dtype == FLOAT for each in inputs if not each.virtual)
    if takes_floats and len(products) != 2:
        yield "only the forward pass of attention, built from single operations, takes floats"
    if len(products) > 2 and max(heads) > _LARGEST_HEAD_FOR_GRADIENTS:
        yield f"the gradients of attention take heads of up to {_LARGEST_HEAD_FOR_GRADIENTS}"


def _of_compiled_fusions(graph: Graph) -> Reasons:
    """What holds wherever a card must generate a kernel for the graph."""
    if any(each.dtype == DOUBLE for each in graph.tensors.values()):
        yield "this graph cannot have doubles"
    for each in graph.of_kind(Pointwise):
        if (each.x_factor, each.b_factor) != (1, 1):
            yield "a pointwise operation's factors must be 1 in this graph"
        if each.how.mode is not IDENTITY and each.how.arithmetic not in _POINTWISE_ARITHMETIC[each.how.mode.domain]:
            yield f"this pointwise operation cannot compute in {each.how.arithmetic}"
    for reduction in graph.of_kind(Reduction):
        if not reduction.y.dtype == reduction.how.arithmetic == FLOAT:
            yield "a reduction must compute and give floats"
        if not reduction.y.fits(reduction.x.shape):
            yield "a reduction must take whole axes"


def _of_convolution(graph: Graph, convolution: ConvolutionPass) -> Reasons:
    (first, second), (result,) = convolution.inputs(), convolution.outputs()
    if first.dtype != second.dtype or convolution.how.arithmetic not in _ARITHMETIC.get(first.dtype, ()):
        yield "the convolution's types do not go together"
    if first.dtype == _INT8 and not isinstance(convolution, ConvolutionForward):
        yield "only the forward convolution takes integers"
    if convolution.how.dimensions > 3:
        yield "a convolution has at most 3 dimensions"
    converts = isinstance(convolution, ConvolutionForward) and first.dtype == FLOAT
    alone = len(graph.operations) == 1 and (result.dtype == first.dtype or converts)
    if not alone and graph.modes_after(ConvolutionForward) not in _READY_FUSIONS:
        yield from _of_compiled_fusions(graph)
        if not convolution.channels_last:
            yield "this fusion needs its channels last"


def _of_product(graph: Graph, product: Product) -> Reasons:
    a, b, c = product.a, product.b, product.c
    if len(c.shape) != 3 or {a.shape[0], b.shape[0]} - {1, c.shape[0]}:
        yield "a matrix product needs 3 dimensions, and batches that are equal or 1"
    if a.dtype != b.dtype or a.dtype not in _ARITHMETIC or (a.dtype == DOUBLE and product.how.arithmetic != DOUBLE):
        yield "the product's types do not go together"
    elif len(graph.operations) > 1:
        yield from _of_compiled_fusions(graph)
        if product.how.arithmetic not in _ARITHMETIC[a.dtype]:
            yield "the product's types do not go together in a fusion"


def _of_normalization(graph: Graph, operation: Normalization) -> Reasons:
    alone, x = len(graph.operations) == 1, operation.x
    if operation.norm is Norm.GROUP or x.dtype == DOUBLE:
        yield "there is no group normalisation, and none for doubles"
    if operation.norm in (Norm.BATCH, Norm.INSTANCE):
        if not operation.has_scale_and_bias:
            yield "batch and instance normalisation need a scale and a bias, or both their gradients"
    elif not alone and operation.norm is Norm.ADAPTIVE_LAYER:
        yield "adaptive layer normalisation is not fused"
    elif not alone and operation.scale and operation.scale.dtype.itemsize > x.dtype.itemsize:
        yield "a fused normalisation's scale cannot be wider than its input"
    infers = isinstance(operation, NormalizationForward) and not operation.trains
    if infers and operation.norm is Norm.BATCH and graph.modes_after(Normalization) is not None:
        yield "batch normalisation infers only beside a convolution or its own gradient"


def _of_resampling(operation: Resampling) -> Reasons:
    how, (x, _) = operation.how, operation.ends()
    if how.mode not in POOLINGS:
        steps = set(zip(how.padding, how.padding_after, how.strides, strict=True))
        doubles = how.mode is Mode.BILINEAR and how.filler is Padding.EDGE and steps == {(_HALF, 1, _HALF)}
        if not (doubles and x.dtype == FLOAT and operation.channels_last) or isinstance(operation, ResamplingBackward):
            yield "the only upsampling is bilinear, forward and by 2, for floats with their channels last"
    elif how.filler is not (Padding.LOWEST if how.mode is Mode.MAXIMUM else Padding.ZEROS):
        yield "maxima are padded with negative infinity, and averages with zeros"
    if operation.channels_last and x.dtype == DOUBLE:
        yield "doubles are resampled only with their channels first"
    if how.dimensions not in (2, 3):
        yield "resampling has 2 or 3 dimensions"
    if isinstance(operation, ResamplingBackward):
        if not operation.channels_last and not (operation.x and operation.y):
            yield "with channels first, pooling's gradient needs the forward input and output"
        if operation.channels_last and how.mode is Mode.MAXIMUM and not operation.indices:
            yield "with channels last, the gradient of maxima needs their indices"


def _of_pointwise_alone(graph: Graph) -> Reasons:
    yield from _of_compiled_fusions(graph)
    for tensor in _memory_tensors(graph):
        count = len(tensor.shape)
        if count < 3 or not (tensor.is_innermost(2) if count == 3 else is_packed(tensor.at(0), CHANNELS_LAST)):
            yield "pointwise operations alone take matrices by rows, or packed images with their channels last"
    for each in graph.of_kind(Pointwise):
        if each.how.mode.domain is Domain.TRUTH:
            if each.how.arithmetic != BOOL or any(tensor.dtype not in (BOOL, _INT8, INT32) for tensor in each.inputs()):
                yield "a logical operation alone computes in truth values, and takes those or integers"
        elif each.how.arithmetic != FLOAT and not (each.how.mode is IDENTITY and each.x.dtype.itemsize < 8):
            yield "a pointwise operation alone computes in floats"
    for reduction in graph.of_kind(Reduction):
        x, y = reduction.x.shape, reduction.y.shape
        inner = 2 if len(x) == 3 else 1
        others = [axis for axis in range(len(x) == 3, len(x)) if axis != inner and x[axis] > 1]
        kept = {y[axis] > 1 for axis in others}
        if reduction.how.operator == "product" or len(kept) > 1:
            yield "a reduction alone is no product, and takes the channels, all other axes, or both"


def _reasons(thread: Thread, graph: Graph) -> Reasons:
    yield from _of_the_gpu(thread, graph)
    if graph.kernel is Kernel.ATTENTION:
        yield from _of_attention(graph)
        return
    if any(isinstance(each, Reshape | RandomBits | PagedLoad) for each in graph.operations):
        yield "only attention can have reshaping, random numbers and paged caches"
    for concatenation in graph.of_kind(Concatenation):
        if concatenation.axis != 1 or not any(
            each.x.uid == concatenation.y.uid for each in graph.of_kind(ConvolutionForward)
        ):
            yield "only the channels of a forward convolution's input can be concatenated"
    for convolution in graph.of_kind(ConvolutionPass):
        yield from _of_convolution(graph, convolution)
    for product in graph.of_kind(Product):
        yield from _of_product(graph, product)
    for normalization in graph.of_kind(Normalization):
        yield from _of_normalization(graph, normalization)
    for resampling in graph.of_kind(Resampling):
        yield from _of_resampling(resampling)
    if graph.kernel is Kernel.POINTWISE:
        yield from _of_pointwise_alone(graph)


def obstacle(thread: Thread, graph: Graph) -> str | None:
    return next(_reasons(thread, graph), None)
