"""cuDNN's dropout, CTC loss and spatial transformer."""

import numpy as np

from sweep.areas._dnn import (
    FACTORS,
    FLOATS,
    LAYOUTS,
    TYPES,
    Tensor,
    descriptor,
    dnn,
    dropout,
    dropout_states,
    handle,
    scalars,
)
from sweep.areas._outcomes import WORK_BYTES, answers, dtype_named, integers, outcome, work
from sweep.calling import Device, must, numbers, rng
from sweep.cases import around, sweep

SHAPE = (2, 3, 4, 3)


@sweep(
    "call states", "call probability", call=["Set", "Restore"], probability=[0.25, 0, 1, -0.5, 1.5],
    states=["whole", "null", "small"],
)  # fmt: skip
def dropout_descriptor(call, probability, states):
    made, (address, size) = descriptor("Dropout"), dropout_states()
    given = {"whole": (address, size), "null": (None, 0), "small": (address, size - 1)}[states]
    if status := dnn[f"cudnn{call}DropoutDescriptor"](made, handle(), np.float32(probability), *given, 2**40 + 5):
        return status
    status, *found = answers(dnn.cudnnGetDropoutDescriptor, made, handle(), kinds="f4 u8 u8")
    return status, found[0], int(found[1]) == address, found[2], size


def reserve_for(tensor):
    size = np.zeros((), "u8")
    must(dnn.cudnnDropoutGetReserveSpaceSize(tensor.descriptor, size))
    return Device(np.zeros(size, "u1")), int(size)


@sweep(shape=[SHAPE, (1, 1, 1, 1), (1, 1, 1, 33), (3, 5, 70, 11)], t=["f4", "f2"])
def dropout_reserve(shape, t):
    return reserve_for(Tensor(shape, t))[1]


@sweep(
    probability=[0.25, 0, 1, 0.75], t=FLOATS, layouts=["nchw nchw", "nhwc nhwc", "nchw nhwc", "gaps gaps"],
    shape=[SHAPE, (2, 5, 4), (3, 50, 70, 31)], seed=[7, 2**40 + 5],
    fault=[None, "small reserve", "shape", "type", "no states"],
)  # fmt: skip
def dropped(probability, t, layouts, shape, seed, fault):
    """Twice, since each call moves the generators on."""
    how, (first, second) = dropout(probability, seed), layouts.split()
    x, dy = Tensor(abs(numbers("f8", *shape)) + 1, t, first), Tensor(shape, t, second)
    y, dx = (
        Tensor((3, *shape[1:]) if fault == "shape" else shape, "f2" if fault == "type" else t, second),
        Tensor(shape, t, first),
    )
    (reserve, size), results = reserve_for(x), []
    if fault == "no states":
        how = descriptor("Dropout")
        must(dnn.cudnnSetDropoutDescriptor(how, handle(), np.float32(probability), None, 0, seed))
    for _ in range(2):
        if status := dnn.cudnnDropoutForward(handle(), how, *x, *y, reserve, size - (fault == "small reserve")):
            return status
        results += dnn.cudnnDropoutBackward(handle(), how, *dy, *dx, reserve, size), y.get(), dx.get()
    return [each if isinstance(each, int) else np.float32(each).ravel()[:: each.size // 99 | 1] for each in results]


SETTERS = {"": 0, "Ex": 2, "_v8": 3, "_v9": 3}


@sweep(
    "version t", "version softmax", "version gradients", "version longest", version=SETTERS.keys(),
    t=["f4", "f8", "f2"],
    softmax=[1, 0], gradients=[1, 0], longest=[20, 0, -1, 5000],
)  # fmt: skip
def ctc_descriptor(version, t, softmax, gradients, longest):
    made = descriptor("CTCLoss")
    status = dnn[f"cudnnSetCTCLossDescriptor{version}"](
        made, TYPES[t], *(softmax, gradients, longest)[: SETTERS[version]]
    )
    getters = ((dnn[f"cudnnGetCTCLossDescriptor{each}"], "i4 " * (1 + count)) for each, count in SETTERS.items())
    return status or [answers(getter, made, kinds=kinds) for getter, kinds in getters]


LABELS = {
    "plain": ([[1, 2], [3, 1, 2]], [6, 6]),
    "repeats": ([[1, 1], [2, 2, 2]], [6, 6]),
    "short inputs": ([[1, 2], [3]], [4, 2]),
    "no labels": ([[], [1]], [6, 5]),
    "too long": ([[1, 2, 3], [1, 2]], [2, 6]),
    "too many repeats": ([[1, 1, 1], [1, 2]], [4, 6]),
    "no input": ([[1], [1, 2]], [0, 6]),
}


@sweep(
    "on_device softmax labels", "labels skips", "on_device algorithm", "on_device fault", "on_device t",
    on_device=[False, True], softmax=[1, 0], labels=LABELS, skips=[0, 1], algorithm=around(range(2)),
    t=["f4", "f8", "f2"],
    fault=[None, "no gradients", "shape", "no work", "batch first", "scores' batch first"],
)  # fmt: skip
def ctc_loss(on_device, softmax, labels, skips, algorithm, t, fault):
    how, (targets, lengths), shape = descriptor("CTCLoss"), labels, (6, 2, 4)
    must(dnn.cudnnSetCTCLossDescriptor_v9(how, TYPES["f8" if t == "f8" else "f4"], softmax, skips, 8))
    values = numbers("f8", *shape) if softmax else rng.dirichlet([2] * 4, shape[:2])
    layout = "cnhw" if fault == "batch first" else "nchw"
    x = Tensor(values, t, "cnhw" if fault == "scores' batch first" else layout)
    gradients, costs = (
        Tensor((5, 2, 4) if fault == "shape" else shape, t, layout),
        Device(np.full(4, 7, dtype_named(t))),
    )
    lists = [np.concatenate(targets).astype("i4"), integers(*map(len, targets)), integers(*lengths)]
    dx, size = (gradients.descriptor, None) if fault == "no gradients" else tuple(gradients), np.zeros((), "u8")
    room = 0 if fault == "no work" else WORK_BYTES
    if on_device:
        asked = dnn.cudnnGetCTCLossWorkspaceSize_v8(handle(), algorithm, how, x.descriptor, dx[0], size)
        status = dnn.cudnnCTCLoss_v8(handle(), algorithm, how, *x, *map(Device, lists), costs, *dx, room, work())
    else:
        asked = dnn.cudnnGetCTCLossWorkspaceSize(handle(), x.descriptor, dx[0], *lists, algorithm, how, size)
        status = dnn.cudnnCTCLoss(handle(), *x, *lists, costs, *dx, algorithm, how, work(), room)
    return asked, outcome(status, costs, gradients)


def transformer(t, shape, sampler=0):
    made = descriptor("SpatialTransformer")
    return dnn.cudnnSetSpatialTransformerNdDescriptor(made, sampler, TYPES[t], len(shape), integers(*shape)), made


@sweep(t=[*FLOATS, "i1"], shape=[SHAPE, (2, 3, 1, 3), (2, 3, 4), (2, 3, 2, 2, 2)], sampler=around([0]))
def grid(t, shape, sampler):
    status, how = transformer(t, shape, sampler)
    if status:
        return status
    theta, d_theta, points, d_points = (Device(numbers(dtype_named(t), size)) for size in (12, 12, 48, 48))
    forward = outcome(dnn.cudnnSpatialTfGridGeneratorForward(handle(), how, theta, points), points)
    return forward, outcome(dnn.cudnnSpatialTfGridGeneratorBackward(handle(), how, d_points, d_theta), d_theta)


@sweep(
    t=FLOATS,
    layout=LAYOUTS,
    factors=FACTORS,
    source=[(2, 3, 3, 5), (2, 3, 1, 5), (3, 3, 3, 5), (2, 2, 3, 5)],
    target=[SHAPE, (2, 3, 3, 4)],
)
def sampled(t, layout, factors, source, target):
    status, how = transformer(t, SHAPE)
    if status:
        return status
    (x, dx), (y, dy) = ([Tensor(shape, t, layout) for _ in range(2)] for shape in (source, target))
    points, d_points = (Device((numbers("f8", 48) * 0.75).astype(dtype_named(t))) for _ in range(2))
    alpha, beta = scalars(factors, t)
    forward = outcome(dnn.cudnnSpatialTfSamplerForward(handle(), how, alpha, *x, points, beta, *y), y)
    status = dnn.cudnnSpatialTfSamplerBackward(handle(), how, alpha, *x, beta, *dx, alpha, *dy, points, beta, d_points)
    return forward, outcome(status, dx, d_points)
