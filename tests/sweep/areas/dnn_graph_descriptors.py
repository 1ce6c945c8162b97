"""The life of the graph API's descriptors: setting, finalising, getting, and executing a plan."""

import ctypes

import numpy as np

from sweep.areas._dnn import dnn, handle
from sweep.areas._dnn_graph import (
    Descriptor,
    Graph,
    Refused,
    Typed,
    configurations,
    data_type,
    enumerated,
    finalized,
    listed,
    own_handle,
)
from sweep.calling import made, must, runtime
from sweep.cases import sweep

TENSOR = {900: 16, 901: data_type("f4"), 902: (2, 8, 4, 4), 903: (128, 1, 32, 8), 906: 1}
CONVOLUTION = {106: 2, 100: data_type("f4"), 101: enumerated(7, 1), 102: (1, 1), 103: (1, 1), 104: (1, 1), 105: (1, 1)}
ATTRIBUTES = {
    17: TENSOR,
    1: CONVOLUTION,
    0: {0: enumerated(14, 0), 1: data_type("f4")},
    18: {1500: data_type("f4")},
    21: {1600: enumerated(18, 0), 1601: data_type("f4")},
    16: {1000: (1, 2), 1001: np.array([256, 512], "u8"), 1003: np.uint64(0)},
}


def status_of(kind, attributes):
    try:
        return finalized(kind, attributes).status
    except Refused as refusal:
        return refusal.args[1]


@sweep(kind=[*range(14), 15, 16, 17, 18, 19, 21, 22, 24, 25, 26, 27, *range(29, 36), 38, 41, -1, 9999])
def created(kind):
    return Descriptor(kind).status


@sweep(left_out=[(kind, number) for kind, attributes in ATTRIBUTES.items() for number in (None, *attributes)])
def incomplete(left_out):
    kind, number = left_out
    return status_of(kind, ATTRIBUTES[kind] | {number: None})


CHANGES = {
    **{f"alignment {each}": (17, {900: each}) for each in (0, 1, 2, 4, 12, 1024)},
    "size 0": (17, {902: (2, 0, 4, 4)}),
    "stride 0": (17, {903: (0, 1, 32, 8)}),
    "negative stride": (17, {903: (-128, 1, 32, 8)}),
    "few strides": (17, {903: (1, 32, 8)}),
    **{f"{count} axes": (17, {902: (1,) * count, 903: (1,) * count}) for count in (1, 8, 9, 12, 13)},
    "virtual by value": (17, {902: (1,), 903: (1,), 907: True, 908: True}),
    "many by value": (17, {908: True}),
    "type 99": (17, {901: enumerated(1, 99)}),
    "wrong element": (17, {906: 1.0}),
    "two ids": (17, {906: (1, 2)}),
    "another's attribute": (17, {106: 2}),
    "no attribute": (17, {77777: 2}),
    "negative padding": (1, {105: (-1, 1)}),
    "filter stride 0": (1, {103: (0, 1)}),
    "few dilations": (1, {102: (1,)}),
    "convolution mode 2": (1, {101: enumerated(7, 2)}),
    "pointwise mode 99": (0, {0: enumerated(14, 99)}),
    "float clip": (0, {3: np.float32(1)}),
    "reduction 9": (21, {1600: enumerated(18, 9)}),
    "few pointers": (16, {1000: (1, 2, 3)}),
    "repeated id": (16, {1000: (1, 1)}),
    "null pointer": (16, {1001: np.array([256, 0], "u8")}),
}


@sweep(change=CHANGES)
def changed(change):
    kind, attributes = change
    return status_of(kind, ATTRIBUTES[kind] | attributes)


@sweep(
    step=["set", "finalise", "get unfinalised", "use unfinalised", "use another kind", "null elements", "destroy null"]
)
def out_of_order(step):
    done, fresh = finalized(17, TENSOR), Descriptor(17)
    return {
        "set": lambda: done.set(906, 2),
        "finalise": lambda: dnn.cudnnBackendFinalize(done),
        "get unfinalised": lambda: fresh.set(906, 2) or fresh.get(906, 3, np.zeros(1, "i8"))[0],
        "use unfinalised": lambda: Descriptor(13).set(751, fresh),
        "use another kind": lambda: Descriptor(13).set(750, done),
        "null elements": lambda: dnn.cudnnBackendSetAttribute(fresh, 906, 3, 1, None),
        "destroy null": lambda: dnn.cudnnBackendDestroyDescriptor(None),
    }[step]()


@sweep(
    "asked room", room=[8, 1, 0],
    asked=[(902, 3, "i8"), (903, 3, "i8"), (901, 1, "i4"), (906, 3, "i8"), (902, 5, "f8"), (106, 3, "i8")],
)  # fmt: skip
def tensor_attribute(asked, room):
    (number, kind, dtype), count = asked, np.full((), -7)
    elements = np.full(8, 77, dtype)
    return dnn.cudnnBackendGetAttribute(finalized(17, TENSOR), number, kind, room, count, elements) or (
        0,
        count,
        elements,
    )


def convolution(y=(2, 8, 4, 4), w=(8, 8, 3, 3)):
    graph = Graph()
    graph.convolve("Forward", graph.input((2, 8, 4, 4), "f2"), graph.input(w, "f2"), graph.output(y, "f2"))
    return graph


MISSHAPEN = {
    "convolution's output": lambda: convolution(y=(2, 8, 3, 4)),
    "convolution's channels": lambda: convolution(w=(8, 3, 3, 3)),
    "product": lambda: (g := Graph("nchw")).multiply(g.input((1, 8, 8)), g.input((1, 4, 8)), g.output((1, 8, 8))),
    "sum": lambda: (g := Graph()).pointwise("add", g.input((1, 8, 8)), g.input((1, 4, 8)), to=g.output((1, 8, 8))),
    "lone term": lambda: (g := Graph()).pointwise("add", g.input((1, 8, 8)), to=g.output((1, 8, 8))),
    "reduction": lambda: (g := Graph()).reduce(0, g.input((1, 8, 8)), g.output((1, 3, 8))),
    "reshape": lambda: (g := Graph()).reshape(g.input((1, 8, 8)), g.output((1, 3, 8))),
}


@sweep(build=MISSHAPEN)
def misshapen(build):
    try:
        return bool(build())
    except Refused as refusal:
        return refusal.args


@sweep(fault=["missing tensor", "extra tensor", "null pointer", "misaligned", "unfinalised plan", "pack for plan"])
def execution(fault):
    graph = convolution()
    plan, x = graph.plan(), graph.tensors[0]
    x.pointer = {"missing tensor": None, "null pointer": 0, "misaligned": x.pointer + 2}.get(fault, x.pointer)
    if fault == "extra tensor":
        graph.input((1, 1, 1, 1))
    try:
        pack = graph.pack()
    except Refused as refusal:
        return refusal.args
    plan = {"unfinalised plan": Descriptor(5), "pack for plan": pack}.get(fault, plan)
    return dnn.cudnnBackendExecute(handle(), plan, pack)


@sweep(text=["whole", "cut"])
def serialised_plan(text):
    graph, characters = convolution(), np.zeros(1 << 20, "u1")
    status, count = graph.plan().get(405, 24, characters)
    must(status)
    try:
        plan = finalized(5, {400: own_handle(), 405: Typed(24, characters[: count if text == "whole" else count // 2])})
    except Refused:
        return "refused"
    return dnn.cudnnBackendExecute(handle(), plan, graph.pack()), graph.outputs[0].shown()


@sweep()
def rebuilt_engine():
    """As XLA does with the engine that it has chosen."""
    graph, engine, index = convolution(), Descriptor(2), np.zeros(1, "i8")
    described, knobs = graph.described(), [Descriptor(7) for _ in range(48)]
    first = next(configurations(described))
    must(first.get(300, *listed(engine))[0] or engine.get(1301, 3, index)[0])
    chosen = knobs[: first.get(302, *listed(*knobs))[1]]
    again = finalized(3, {300: finalized(2, {1300: described, 1301: index}), 302: listed(*chosen) if chosen else None})
    plan = finalized(5, {400: own_handle(), 401: again})
    return dnn.cudnnBackendExecute(handle(), plan, graph.pack()), graph.outputs[0].shown()


@sweep()
def captured():
    graph, recorded = convolution(), ctypes.c_void_p()
    plan, pack, stream = graph.plan(), graph.pack(), made(runtime.cudaStreamCreate, destroy=runtime.cudaStreamDestroy)
    must(dnn.cudnnSetStream(handle(), stream) or runtime.cudaStreamBeginCapture(stream, 2))
    statuses = (
        dnn.cudnnBackendExecute(handle(), plan, pack),
        runtime.cudaStreamEndCapture(stream, ctypes.byref(recorded)),
    )
    before = graph.outputs[0].shown()
    must(
        runtime.cudaGraphLaunch(made(runtime.cudaGraphInstantiate, recorded, 0), stream)
        or dnn.cudnnSetStream(handle(), 0)
    )
    return *statuses, before, graph.outputs[0].shown()


@sweep(part=["Graph", "Ops", "Cnn", "Adv"])
def version_check(part):
    return dnn[f"cudnn{part}VersionCheck"]()
