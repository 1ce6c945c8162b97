"""cuDNN with windows, paddings and strides that differ from axis to axis, which the sweep lacks."""

from ctypes import c_double, c_size_t

import numpy as np
from calls import Device, Library, host, numbers, scalar

dnn = Library("libcudnn.so.9", "cudnn")
DOUBLE, CHANNELS_FIRST = 1, 0
ALPHA, BETA = scalar(1.5, "f8"), scalar(0.5, "f8")
WORKSPACE_BYTES = 1 << 24


def integers(values):
    return host(np.array(values, "i4"))


def tensor(*shape, positive=False):
    """A descriptor, and data for it."""
    values = np.abs(numbers("f8", *shape)) + 0.5 if positive else numbers("f8", *shape)
    values += np.arange(values.size).reshape(shape) * 2.0**-16  # so that no maximum is tied
    descriptor = dnn.create("CreateTensorDescriptor")
    dnn.SetTensorNdDescriptor(descriptor, DOUBLE, len(shape), integers(shape), integers(np.array(values.strides) // 8))
    return descriptor, Device(values)


def convolutions(handle):
    workspace = Device(np.zeros(WORKSPACE_BYTES, "u1")), c_size_t(WORKSPACE_BYTES)
    for name, x_shape, w_shape, padding, strides, dilations, mode, groups in [
        ("plain", (2, 3, 6, 7), (4, 3, 3, 2), (1, 0), (1, 1), (1, 1), 1, 1),
        ("flipped, strided", (2, 2, 9, 8), (3, 2, 3, 3), (2, 1), (2, 3), (1, 1), 0, 1),
        ("grouped, dilated", (1, 4, 8, 8), (6, 2, 2, 3), (1, 1), (1, 1), (2, 2), 1, 2),
        ("3D", (1, 2, 4, 5, 6), (2, 2, 2, 3, 3), (0, 1, 1), (1, 2, 1), (1, 1, 1), 1, 1),
    ]:
        x, w = tensor(*x_shape), (dnn.create("CreateFilterDescriptor"), Device(numbers("f8", *w_shape)))
        dnn.SetFilterNdDescriptor(w[0], DOUBLE, CHANNELS_FIRST, len(w_shape), integers(w_shape))
        how, shape = dnn.create("CreateConvolutionDescriptor"), np.zeros(len(x_shape), "i4")
        dnn.SetConvolutionNdDescriptor(how, len(padding), *map(integers, (padding, strides, dilations)), mode, DOUBLE)
        dnn.SetConvolutionGroupCount(how, groups)
        dnn.GetConvolutionNdForwardOutputDim(how, x[0], w[0], len(shape), host(shape))
        y, bias = tensor(*shape), tensor(1, shape[1], *[1] * len(padding))
        dnn.ConvolutionForward(handle, ALPHA, *x, *w, how, 0, *workspace, BETA, *y)
        dnn.AddTensor(handle, ALPHA, *bias, BETA, *y)
        dnn.ConvolutionBackwardData(handle, ALPHA, *w, *y, how, 0, *workspace, BETA, *x)
        dnn.ConvolutionBackwardFilter(handle, ALPHA, *x, *y, how, 0, *workspace, BETA, *w)
        dnn.ConvolutionBackwardBias(handle, ALPHA, *y, BETA, *bias)
        yield from ((f"{name} {part}", data.get()) for part, (_, data) in zip("yxwb", (y, x, w, bias), strict=True))


def both_ways(handle, layer, options, x_shape, y_shape):
    x, y, dy, dx = tensor(*x_shape), tensor(*y_shape), tensor(*y_shape), tensor(*x_shape)
    one, zero = scalar(1, "f8"), scalar(0, "f8")
    getattr(dnn, f"{layer}Forward")(handle, *options, one, *x, zero, *y)
    getattr(dnn, f"{layer}Backward")(handle, *options, ALPHA, *y, *dy, *x, BETA, *dx)
    return np.concatenate([y[1].get().ravel(), dx[1].get().ravel()])


def layers(handle):
    shape = (2, 3, 5, 6)
    for curve in range(5):
        how = dnn.create("CreateActivationDescriptor")
        dnn.SetActivationDescriptor(how, curve, 0, c_double(1.25))
        yield f"activation {curve}", both_ways(handle, "Activation", [how], shape, shape)
    for mode in range(4):
        how = dnn.create("CreatePoolingDescriptor")
        dnn.SetPooling2dDescriptor(how, mode, 0, 3, 2, 1, 0, 2, 2)
        yield f"pooling {mode}", both_ways(handle, "Pooling", [how], shape, (2, 3, 3, 3))


def scenarios():
    handle = dnn.create("Create")
    for family in (convolutions, layers):
        yield from family(handle)
