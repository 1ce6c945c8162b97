"""cuDNN's handle, and what its descriptors take and give back."""

import ctypes

import numpy as np

from sweep.areas._dnn import Filter, Tensor, descriptor, dnn, handle, strides_of
from sweep.areas._outcomes import answers, integers, stream_round_trip
from sweep.calling import made, must
from sweep.cases import around, declared, sweep

SHAPES = {"2x4x3x5": (2, 4, 3, 5), "ones": (1, 1, 1, 1), "zero": (2, 0, 3, 5), "negative": (2, 4, -1, 5)}
SHAPES |= {"2**31 elements": (2, 1024, 1024, 1024), "2**40 elements": (1024, 1024, 1024, 1024)}
KINDS = [0, 1, 2, 3, 4, 6, 9, 10, 11, 12, 13, -1, 9999]
COUNTS = [4, -1, 0, 1, 2, 3, 5, 8, 9]


@sweep()
def library():
    own = made(dnn.cudnnCreate)
    major = dnn.function("cudnnGetVersion", ctypes.c_size_t)() // 10000
    runtime_major = dnn.function("cudnnGetCudartVersion", ctypes.c_size_t)() // 1000
    return *stream_round_trip(dnn.cudnnSetStream, dnn.cudnnGetStream, own), dnn.cudnnDestroy(own), major, runtime_major


@sweep(which=around(range(3)))
def version_part(which):
    value = np.zeros((), "i4")
    return dnn.cudnnGetProperty(which, value), value if which == 0 else None


@sweep(
    status=[0, 1, *range(1001, 1009), *range(2000, 2012), *range(3000, 3014), *range(4000, 4007), *range(5000, 5005)]
)
def error_string(status):
    return 0, dnn.function("cudnnGetErrorString", ctypes.c_char_p)(status)


@sweep(kind=["Tensor", "Filter", "Convolution", "Pooling", "Activation"])
def destroy_null(kind):
    return dnn[f"cudnnDestroy{kind}Descriptor"](None)


def read_tensor(tensor, room=8):
    kind, count, shape, strides = np.zeros((), "i4"), np.zeros((), "i4"), np.zeros(9, "i4"), np.zeros(9, "i4")
    status = dnn.cudnnGetTensorNdDescriptor(tensor, room, kind, count, shape, strides)
    return status or (0, kind, count, shape, strides, answers(dnn.cudnnGetTensorSizeInBytes, tensor, kinds="u8"))


def read_filter(weights, room=8):
    kind, layout, count, shape = *(np.zeros((), "i4") for _ in range(3)), np.zeros(9, "i4")
    status = dnn.cudnnGetFilterNdDescriptor(weights, room, kind, layout, count, shape)
    return status or (0, kind, layout, count, shape, answers(dnn.cudnnGetFilterSizeInBytes, weights, kinds="u8"))


@sweep("layout shape", layout=around(range(3)), kind=KINDS, shape=SHAPES)
def tensor_4d(layout, kind, shape):
    tensor = descriptor("Tensor")
    status = dnn.cudnnSetTensor4dDescriptor(tensor, layout, kind, *shape)
    return status or (read_tensor(tensor), answers(dnn.cudnnGetTensor4dDescriptor, tensor, kinds="i4 " * 9))


@sweep(
    kind=KINDS,
    shape=SHAPES,
    strides={"packed": (60, 15, 5, 1), "gaps": (200, 40, 12, 2), "overlapping": (1, 1, 1, 1), "zero": (60, 0, 5, 1)}
    | {"negative": (60, 15, -5, 1)},
)
def tensor_4d_strided(kind, shape, strides):
    tensor = descriptor("Tensor")
    return dnn.cudnnSetTensor4dDescriptorEx(tensor, kind, *shape, *strides) or read_tensor(tensor)


@sweep(kind=KINDS, count=COUNTS, first=[2, 0, -1], step=[1, 0, -1], room=[8, 4, 2, 0, -1])
def tensor_nd(kind, count, first, step, room):
    tensor, shape = descriptor("Tensor"), (first, 3, *[2] * 7)
    strides = integers(*strides_of(shape, "nchw")) * step
    return dnn.cudnnSetTensorNdDescriptor(tensor, kind, count, integers(*shape), strides) or read_tensor(tensor, room)


@sweep("layout count", layout=around(range(3)), kind=KINDS, count=COUNTS, first=[2, 0, -1])
def tensor_nd_packed(layout, kind, count, first):
    tensor, shape = descriptor("Tensor"), integers(first, 3, *[2] * 7)
    return dnn.cudnnSetTensorNdDescriptorEx(tensor, layout, kind, count, shape) or read_tensor(tensor)


del declared["tensor_nd_packed layout=1 kind=0 count=2 first=2"]  # a card leaves the first stride uninitialised


@sweep("layout shape", layout=around(range(3)), kind=KINDS, shape=SHAPES)
def filter_4d(layout, kind, shape):
    weights = descriptor("Filter")
    status = dnn.cudnnSetFilter4dDescriptor(weights, kind, layout, *shape)
    return status or (read_filter(weights), answers(dnn.cudnnGetFilter4dDescriptor, weights, kinds="i4 " * 6))


@sweep("layout count", layout=around(range(3)), kind=KINDS, count=COUNTS, first=[2, 0, -1], room=[8, 2, 0, -1])
def filter_nd(layout, kind, count, first, room):
    weights, shape = descriptor("Filter"), integers(first, 3, *[2] * 7)
    return dnn.cudnnSetFilterNdDescriptor(weights, kind, layout, count, shape) or read_filter(weights, room)


@sweep("mode nans", mode=around(range(7)), nans=around(range(2)), coefficient=[1.25, 0.0, -1.0, float("nan")])
def activation(mode, nans, coefficient):
    how = descriptor("Activation")
    status = dnn.cudnnSetActivationDescriptor(how, mode, nans, coefficient)
    return status or answers(dnn.cudnnGetActivationDescriptor, how, kinds="i4 i4 f8")


@sweep(beta=[None, 2.0, -1.0])
def swish_beta(beta):
    how = descriptor("Activation")
    must(dnn.cudnnSetActivationDescriptor(how, 6, 0, 0.5))
    status = 0 if beta is None else dnn.cudnnSetActivationDescriptorSwishBeta(how, beta)
    return status, answers(dnn.cudnnGetActivationDescriptorSwishBeta, how, kinds="f8")


WINDOWS = {"window": [3, 1, 0, -1, 9], "pad": [1, 0, -1, 3, 4], "stride": [2, 1, 0, -1, 9]}


@sweep("window pad", mode=around(range(4)), nans=around(range(2)), **WINDOWS)
def pooling_2d(mode, nans, window, pad, stride):
    how, x = descriptor("Pooling"), Tensor((2, 3, 5, 6))
    return dnn.cudnnSetPooling2dDescriptor(how, mode, nans, window, 2, pad, 0, stride, 1) or (
        answers(dnn.cudnnGetPooling2dDescriptor, how, kinds="i4 " * 8),
        answers(dnn.cudnnGetPooling2dForwardOutputDim, how, x.descriptor, kinds="i4 " * 4),
    )


@sweep(
    "count asked", mode=around(range(4)), nans=around(range(2)), count=[2, 3, 1, 0, -1, 4, 7], asked=[4, 5], **WINDOWS
)
def pooling_nd(mode, nans, count, asked, window, pad, stride):
    how, x, shape = descriptor("Pooling"), Tensor((2, 3, 5, 6, 4)[:asked]), np.zeros(9, "i4")
    given, got = [np.full(9, each, "i4") for each in (window, pad, stride)], np.zeros((6, 9), "i4")
    return dnn.cudnnSetPoolingNdDescriptor(how, mode, nans, count, *given) or (
        dnn.cudnnGetPoolingNdDescriptor(how, 3, *got) or got,
        dnn.cudnnGetPoolingNdForwardOutputDim(how, x.descriptor, asked, shape) or shape,
    )


STEPS = {"pad": [1, 0, -1, 7], "stride": [1, 2, 0, -1, 9], "dilation": [1, 2, 0, -1, 9]}


@sweep(mode=around(range(2)), compute=KINDS, channels=[4, 2, 3], groups=[1, 2], **STEPS)
def convolution_2d(mode, compute, channels, groups, pad, stride, dilation):
    how, x, w = descriptor("Convolution"), Tensor((2, 4, 5, 6)), Filter((6, channels, 3, 2))
    must(dnn.cudnnSetConvolutionGroupCount(how, groups))
    return dnn.cudnnSetConvolution2dDescriptor(how, pad, 0, stride, 1, dilation, 1, mode, compute) or (
        answers(dnn.cudnnGetConvolution2dDescriptor, how, kinds="i4 " * 8),
        answers(dnn.cudnnGetConvolution2dForwardOutputDim, how, x.descriptor, w.descriptor, kinds="i4 " * 4),
        answers(dnn.cudnnGetConvolutionGroupCount, how, kinds="i4"),
    )


@sweep("count asked", mode=around(range(2)), compute=KINDS, count=[2, 3, 1, 0, -1, 6, 7], asked=[4, 5, 3], **STEPS)
def convolution_nd(mode, compute, count, asked, pad, stride, dilation):
    how, x, w = descriptor("Convolution"), Tensor((2, 4, 5, 6, 4)[:asked]), Filter((6, 4, 3, 2, 1)[:asked])
    given = [np.full(9, each, "i4") for each in (pad, stride, dilation)]
    got, shape = np.zeros((6, 9), "i4"), np.zeros(9, "i4")
    return dnn.cudnnSetConvolutionNdDescriptor(how, count, *given, mode, compute) or (
        dnn.cudnnGetConvolutionNdDescriptor(how, 6, *got) or got,
        dnn.cudnnGetConvolutionNdForwardOutputDim(how, x.descriptor, w.descriptor, asked, shape) or shape,
    )


@sweep("option value", option=["MathType", "GroupCount"], value=around(range(4)))
def convolution_option(option, value):
    how = descriptor("Convolution")
    before = answers(dnn[f"cudnnGetConvolution{option}"], how, kinds="i4")
    status = dnn[f"cudnnSetConvolution{option}"](how, value)
    return status, before, answers(dnn[f"cudnnGetConvolution{option}"], how, kinds="i4")


@sweep(way=["Forward", "BackwardData", "BackwardFilter"])
def most_algorithms(way):
    return answers(dnn[f"cudnnGetConvolution{way}AlgorithmMaxCount"], handle(), kinds="i4")


@sweep(
    "mode t", "mode layout", mode=around(range(3)), t=["f4", "f8", "f2", "bf16", "i1"], count=[4, 5, 3, 6],
    layout=["nchw", "nhwc"],
)  # fmt: skip
def derive_normalisation(mode, t, count, layout):
    derived, x = descriptor("Tensor"), Tensor((2, 3, 4, 5, 2, 2)[:count], t, layout)
    return dnn.cudnnDeriveBNTensorDescriptor(derived, x.descriptor, mode) or read_tensor(derived)
