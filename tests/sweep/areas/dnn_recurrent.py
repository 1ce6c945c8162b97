"""cuDNN's recurrent networks: the layout of their weights, the forward pass and both backward passes."""

import numpy as np

from sweep.areas._dnn import TYPES, Tensor, descriptor, dnn, dropout, handle
from sweep.areas._outcomes import WORK_BYTES, answers, dtype_named, integers, shown, work
from sweep.calling import Device, must, numbers
from sweep.cases import around, sweep
from sweep.results import near

CELLS = {"lstm": 2, "relu": 0, "tanh": 1, "gru": 3}
SEQUENCE_MAJOR, PACKED, BATCH_MAJOR = range(3)
SETTINGS = {
    "algorithm": 0, "cell": 2, "bias": 2, "both": 0, "skip": 0, "t": "f4", "compute": None, "math": 3, "inputs": 3,
    "hidden": 4, "projected": None, "layers": 2, "dropout": 0, "flags": 1,
}  # fmt: skip
ORDINARY = {"layout": SEQUENCE_MAJOR, "lengths": (3, 3), "longest": None, "fill": None}


PERSISTENT = [{"t": "f8"}, {"t": "f2"}, {"both": 1}, {"projected": 3}, {"lengths": (3, 1)}, {"layout": BATCH_MAJOR}]


class Network:
    def __init__(self, **changes):
        vars(self).update(SETTINGS | ORDINARY | changes)
        self.projected = self.hidden if self.projected is None else self.projected
        self.inputs = self.hidden if self.skip == 1 else self.inputs
        self.compute = self.compute or ("f8" if self.t == "f8" else "f4")
        self.longest, self.descriptor = self.longest or max(self.lengths), descriptor("RNN")
        kinds = (
            self.algorithm,
            self.cell,
            self.bias,
            self.both,
            self.skip,
            TYPES[self.t],
            TYPES[self.compute],
            self.math,
        )
        sizes = self.inputs, self.hidden, self.projected, self.layers
        dropping = None if self.dropout is None else dropout(self.dropout)
        self.status = dnn.cudnnSetRNNDescriptor_v8(self.descriptor, *kinds, *sizes, dropping, self.flags)

    def weight_size(self):
        size = np.zeros((), "u8")
        must(dnn.cudnnGetRNNWeightSpaceSize(handle(), self.descriptor, size))
        return int(size)

    def values(self, *shape):
        return Device((numbers("f8", *shape) / 4).astype(dtype_named(self.t)))

    def described(self, width):
        result, fill = descriptor("RNNData"), self.fill and np.array([self.fill, 0], dtype_named(self.t))
        sizes = self.longest, len(self.lengths), width
        self.status = self.status or dnn.cudnnSetRNNDataDescriptor(
            result, TYPES[self.t], self.layout, *sizes, integers(*self.lengths), fill
        )
        return result

    def prepare(self):
        batch, sides, size = len(self.lengths), self.both + 1, self.weight_size()
        widths = {"x": self.inputs, "y": self.projected * sides}
        self.described_as = {name: self.described(width) for name, width in widths.items()}
        shapes = {name: (self.longest * batch, width) for name, width in widths.items()}
        for name, width in ("h", self.projected), ("c", self.hidden):
            shape = shapes[f"{name}x"] = shapes[f"{name}y"] = self.layers * sides, batch, width
            self.described_as[name] = Tensor(shape, self.t).descriptor
        shapes["w"] = (size // dtype_named(self.t).itemsize,)
        self.data = {prefix + name: self.values(*shape) for name, shape in shapes.items() for prefix in ("", "d")}
        self.sizes, self.device_lengths = {"w": size}, Device(integers(*self.lengths))
        rooms = np.zeros((2, 1), "u8")
        status = self.status or dnn.cudnnGetRNNTempSpaceSizes(
            handle(), self.descriptor, 1, self.described_as["x"], *rooms
        )
        self.spaces = [WORK_BYTES, work(), int(rooms[1, 0]), Device(np.zeros(rooms[1, 0], "u1"))]
        return status

    def arguments(self, names):
        """A capital stands for a descriptor, and # for the size of the weights."""
        described = {name.upper(): each for name, each in self.described_as.items()}
        return [({"#": self.sizes["w"]} | described | self.data)[name] for name in names.split()]

    def forward(self, trains=1):
        arguments = self.arguments("X x Y y H hx hy C cx cy # w")
        return dnn.cudnnRNNForward(handle(), self.descriptor, trains, self.device_lengths, *arguments, *self.spaces)

    def backward_data(self):
        arguments = self.arguments("Y y dy X dx H hx dhy dhx C cx dcy dcx # w")
        return dnn.cudnnRNNBackwardData_v8(handle(), self.descriptor, self.device_lengths, *arguments, *self.spaces)

    def backward_weights(self, mode=0):
        arguments = self.arguments("X x H hx Y y # dw")
        return dnn.cudnnRNNBackwardWeights_v8(
            handle(), self.descriptor, mode, self.device_lengths, *arguments, *self.spaces
        )

    def shown(self, names):
        found = [self.data[name].get() for name in names.split() if self.data[name]]
        found = [each if isinstance(each, int) else each.ravel()[:: each.size // 64 | 1] for each in found]
        tolerance = {"f2": 2**-8, "bf16": 2**-5}.get(self.t)
        return [near(np.float32(each), tolerance) if tolerance else shown(each) for each in found]

    def train(self, without="", clip=None):
        if status := self.status or self.prepare() or (clip and dnn.cudnnRNNSetClip_v9(self.descriptor, 1, *clip)):
            return status
        self.data |= dict.fromkeys(without.split())
        steps = (self.forward, "y hy cy"), (self.backward_data, "dx dhx dcx"), (self.backward_weights, "dw")
        results = []
        for step, outputs in steps:
            results.append(step() or self.shown(outputs))
            if isinstance(results[-1], int):
                break
        return results


@sweep(
    "cell projected", "t compute", algorithm=around(range(4)), cell=around([2, 0, 1, 3]),
    bias=around([2, 0, 1, 3]), both=around(range(2)), skip=around(range(2)), t=["f4", "f8", "f2", "bf16", "i1"],
    compute=[None, "f4", "f8", "f2", "bf16"], math=around([3, 0, 1, 2]), inputs=[3, 0], hidden=[4, 0],
    projected=[None, 2, 0, 5, -1], layers=[2, 0], dropout=[0, None], flags=[1, 0, 2],
)  # fmt: skip
def settings(**changes):
    network = Network(**changes)
    return network.status or answers(dnn.cudnnGetRNNDescriptor_v8, network.descriptor, kinds="i4 " * 12 + "u8 u4")[:13]


@sweep(
    "cell bias", "cell both", "cell skip", "bias projected", "both projected", cell=CELLS, bias=[2, 0, 1, 3],
    both=[0, 1], skip=[0, 1], projected=[None, 3], t=["f4", "f2", "f8"], algorithm=[0, 1],
)  # fmt: skip
def weights(**changes):
    network = Network(**changes)
    if network.status:
        return network.status
    size, found = network.weight_size(), []
    for layer in range(-1, network.layers * (network.both + 1) + 1):
        for number in range(-1, 10):
            parts, places = [descriptor("Tensor"), descriptor("Tensor")], np.full((2, 1), 77, "u8")
            arguments = layer, size, work(), number, parts[0], places[0], parts[1], places[1]
            found.append(dnn.cudnnGetRNNWeightParams(handle(), network.descriptor, *arguments))
            for part, (place,) in zip(parts, places, strict=True) if not found[-1] else ():
                kind, count, shape, strides = np.zeros((4, 3), "i4")
                status = dnn.cudnnGetTensorNdDescriptor(part, 3, kind, count, shape, strides)
                found.append([int(place) - work(), kind[0], shape, strides] if place else [status, count[0]])
    return size, found


@sweep(
    "layout lengths", layout=around(range(3)), lengths=[(3, 2), (2, 3), (4, 1), (3, 0), (2, 2), (3, -1)],
    t=["f4", "f2", "f8", "bf16", "i1"], width=[4, 0], fill=[None, 1.5], room=[4, 1],
)  # fmt: skip
def data_descriptor(layout, lengths, t, width, fill, room):
    data, filler = descriptor("RNNData"), fill and np.array([fill, 0], dtype_named(t))
    status = dnn.cudnnSetRNNDataDescriptor(data, TYPES[t], layout, 3, 2, width, integers(*lengths), filler)
    sizes, listed, filled = np.full((5, 1), 77, "i4"), np.full(4, 77, "i4"), np.full(8, 77, "u1")
    return status or dnn.cudnnGetRNNDataDescriptor(data, *sizes, room, listed, filled) or (0, sizes, listed, filled)


@sweep(
    "version limits",
    "version mode",
    version=[9, 8],
    mode=[1, 0, 2],
    limits=[(-0.5, 0.25), (1.0, -1.0), (np.nan, 1.0)],
    cell=CELLS,
)
def clipping(version, mode, limits, cell):
    network, nans = Network(cell=cell), [1] * (version == 8)
    status = dnn[f"cudnnRNNSetClip_v{version}"](network.descriptor, mode, *nans, *limits)
    return status, answers(
        dnn[f"cudnnRNNGetClip_v{version}"], network.descriptor, kinds="i4 " * (1 + len(nans)) + "f8 f8"
    )


@sweep(
    "cell both", "cell bias", "cell skip", "cell t", "both projected", "layout lengths both",
    "layout flags lengths", "cell algorithm", cell=CELLS, both=[0, 1], bias=[2, 0, 1, 3], skip=[0, 1],
    t=["f4", "f8", "f2", "bf16"], projected=[None, 3], layers=[2, 1, 3], layout=range(3),
    lengths=[(3, 3), (4, 2, 1), (1, 3), (2, 0)], flags=[1, 0], algorithm=[0, 1, 3],
)  # fmt: skip
def training(**changes):
    return Network(**changes).train()


@sweep("layout fill longest", layout=range(3), fill=[None, 1.5], longest=[3, 4])
def padding(**changes):
    return Network(lengths=(3, 1), **changes).train()


@sweep("algorithm changes", algorithm=[1, 2, 3], changes=PERSISTENT)
def persistent(algorithm, changes):
    network = Network(algorithm=algorithm, **changes)
    return network.status or dnn.cudnnBuildRNNDynamic(handle(), network.descriptor, 2) or network.train()


@sweep(without=["hx", "cx", "hy cy", "dhy", "dcy", "dhx dcx", "w", "dw"])
def null_pointers(without):
    return Network().train(without)


@sweep(cell=CELLS)
def clipped(cell):
    return Network(cell=cell).train(clip=(-0.125, 0.25))


@sweep(
    "dropout layers",
    "both lengths layout",
    dropout=[0.5, 1],
    layers=[2, 1, 3],
    both=[0, 1],
    lengths=[(3, 3), (3, 1)],
    layout=range(3),
)
def dropping(**changes):
    return Network(**changes).train()


@sweep(dropout=[0, 0.5], spaces=["both", "no reserve"])
def inference(dropout, spaces):
    network = Network(dropout=dropout)
    must(network.prepare())
    if spaces == "no reserve":
        network.spaces[2:] = 0, None
    return network.forward(trains=0) or network.shown("y hy cy")


@sweep(
    fault=[
        "no work", "no reserve", "few weights", "x", "y", "h", "c", "y's layout", "y's lengths", "h's type", "mode 2",
        "set gradients", "no device lengths", "no c", "no h",
    ]
)  # fmt: skip
def misuse(fault):
    network = Network()
    must(network.prepare())
    match fault:
        case "no work":
            network.spaces[:2] = 0, None
        case "no reserve":
            network.spaces[2:] = 0, None
        case "few weights":
            network.sizes["w"] -= 4
        case "x" | "y":
            network.described_as[fault] = network.described(2)
        case "h" | "c":
            network.described_as[fault] = Tensor((2, 2, 3)).descriptor
        case "y's layout" | "y's lengths":
            vars(network).update({"layout": BATCH_MAJOR} if "layout" in fault else {"lengths": (3, 2)})
            network.described_as["y"] = network.described(4)
        case "h's type":
            network.described_as["h"] = Tensor((2, 2, 4), "f2").descriptor
        case "no device lengths":
            network.device_lengths = None
        case "no c" | "no h":
            network.described_as[fault[-1]] = None
            network.data |= dict.fromkeys(each.format(fault[-1]) for each in ("{}x", "{}y", "d{}x", "d{}y"))
    status = network.forward(2 if fault == "mode 2" else 1)
    return status or (
        0,
        network.backward_data(),
        network.backward_weights(int(fault == "set gradients")) or network.shown("dw"),
    )


@sweep("algorithm batch", algorithm=[2, 0], batch=[2, 0])
def built_dynamically(algorithm, batch):
    network = Network(algorithm=algorithm)
    return dnn.cudnnBuildRNNDynamic(handle(), network.descriptor, batch) or network.train()


@sweep(
    "math size", "math factor", "size value", math=[0, 1, 2, 3], size=[64, 4, 12],
    factor=["input", "state"], value=[1 + 7 * 2**-13, 1 + 2**-11],
)  # fmt: skip
def rounding(math, size, factor, value):
    """A layer of ReLU whose matrices are identities passes on its input, or its state, as the multipliers take it."""
    network = Network(cell=0, bias=0, layers=1, inputs=size, hidden=size, math=math, lengths=(1,) * size)
    must(network.prepare())
    full, empty = np.full((size, size), value, "f4"), np.zeros((size, size), "f4")
    x, hx = (full, empty) if factor == "input" else (empty, full)
    network.data |= {"x": Device(x), "hx": Device(hx), "w": Device(np.array([np.eye(size)] * 2, "f4"))}
    return network.forward() or near(network.data["y"].get().max(), 0)
