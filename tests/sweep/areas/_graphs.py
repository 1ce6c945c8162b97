"""Graphs, and the parameters of each kind of node."""

from typing import NamedTuple

import numpy as np

from sweep.areas._execution import (
    DRIVER,
    INT,
    RUNTIME,
    UINT,
    WORD,
    WRITE_TIME,
    arguments,
    asked,
    event,
    kernel,
    pair,
    report,
    start,
    stream,
    words,
)
from sweep.calling import Device, after_case, made, must, runtime

KERNEL, COPY, FILL, HOST, CHILD, EMPTY, WAIT, RECORD = range(8)
ALLOCATE, FREE, BATCH, CONDITIONAL = range(10, 14)
NAMES = {
    **dict(enumerate(["Kernel", "Memcpy", "Memset", "Host", "ChildGraph", "Empty", "EventWait", "EventRecord"])),
    **{ALLOCATE: "MemAlloc", FREE: "MemFree", BATCH: "BatchMemOp"},
}
BY_VALUE = (CHILD, WAIT, RECORD, FREE)


class Parameters(NamedTuple):
    type: int
    fields: np.ndarray  # as the calls for this type take them

    def typed(self):
        return self.fields[0] if self.type in BY_VALUE else self.fields

    def general(self, api):
        """A cudaGraphNodeParams."""
        context = start() if api.is_driver else 0
        fields = {COPY: [0, context, *self.fields[:25]], FILL: [*self.fields[:5], context]}
        return words(self.type, 0, *fields.get(self.type, self.fields[:29]))


def graph():
    return made(RUNTIME.GraphCreate, 0, destroy=runtime.cudaGraphDestroy)


def buffer(size=256):
    start()
    return Device(np.arange(size, dtype=np.uint8))


def pinned(size=256):
    return made(RUNTIME.MallocHost, size, destroy=runtime.cudaFreeHost)


def kernel_node(api, memory=None, kind="plain", grid=(4, 1, 1), block=(32, 1, 1), shared=0, step=1):
    shape = pair(*grid[:2]), pair(grid[2], block[0]), pair(*block[1:])
    return Parameters(KERNEL, words(kernel(api, kind), *shape, shared, arguments(memory or report(), step)))


def copy_node(api, to=None, source=None, extent=(16, 1, 1), at=(0, 0, 0), pitch=32, rows=4, direction=4):
    """`at` and `pitch` are the source's."""
    to, source = to or buffer().address, source or buffer().address
    if api.is_driver:
        sides = [*at, 0, direction, 0, source, 0, 0, pitch, rows], [0, 0, 0, 0, 4, 0, to, 0, 0, 32, 4]
        return Parameters(COPY, words(*sides[0], *sides[1], *extent))
    return Parameters(COPY, words(0, *at, source, pitch, 24, rows, 0, 0, 0, 0, to, 32, 24, 4, *extent, direction))


def fill_node(api, to=None, pitch=32, value=0x01020304, size=4, width=2, height=1):
    return Parameters(FILL, words(to or buffer().address, pitch, pair(value, size), width, height))


def allocation_node(api, size=256, kind=1, handles=0, location=(1, 0), access=()):
    listed = words(*np.array([*(field for each in access for field in each), *[0] * (len(access) % 2)], INT).view(WORD))
    pool = pair(kind, handles), pair(*location), *[0] * 9
    return Parameters(ALLOCATE, words(*pool, listed if access else 0, len(access), size))


def batch_node(api, to=None, operation=2, count=1, flags=0):
    operations = words(*[operation, to or buffer().address, 9, 0, 0, 0] * max(count, 1))
    return Parameters(BATCH, words(start(), count, operations, flags))


def condition(api, owner, default=1, flags=1):
    return asked(api.GraphConditionalHandleCreate, WORD, owner, *[start()] * api.is_driver, default, flags)


def conditional_node(api, handle, kind=0, size=1):
    return Parameters(CONDITIONAL, words(handle, pair(kind, size), 0, start() if api.is_driver else 0))


def _child(api):
    inner = graph()
    added(api, inner, fill_node(api))
    return Parameters(CHILD, words(inner))


def _free(api, owner):
    """Of what another graph allocates."""
    given = allocation_node(api)
    add_typed(api, graph(), given)
    return Parameters(FREE, words(given.fields[14]))


KINDS = {
    "kernel": lambda api, owner: kernel_node(api),
    "copy": lambda api, owner: copy_node(api),
    "fill": lambda api, owner: fill_node(api),
    "host": lambda api, owner: Parameters(HOST, words(WRITE_TIME, words())),
    "child": lambda api, owner: _child(api),
    "empty": lambda api, owner: Parameters(EMPTY, words()),
    "wait": lambda api, owner: Parameters(WAIT, words(event())),
    "record": lambda api, owner: Parameters(RECORD, words(event())),
    "allocate": lambda api, owner: allocation_node(api),
    "free": _free,
    "batch": lambda api, owner: batch_node(api),
    "conditional": lambda api, owner: conditional_node(api, condition(api, owner)[1]),
}


def add_typed(api, owner, given, after=()):
    """The status and the node."""
    call = (DRIVER if given.type == BATCH else api)[f"GraphAdd{NAMES[given.type]}Node"]
    return asked(call, WORD, owner, words(*after) if after else 0, len(after), given.typed(), start())


def add(api, owner, given, after=()):
    """The status and the node. What the call writes back is then in the fields."""
    api, general = DRIVER if given.type == BATCH else api, given.general(DRIVER if given.type == BATCH else api)
    result = asked(api.GraphAddNode, WORD, owner, words(*after) if after else 0, 0, len(after), general)
    if given.type in (ALLOCATE, CONDITIONAL):
        given.fields[:29] = general[2:31]
    return result


def added(api, owner, given, after=()):
    status, node = add(api, owner, given, after)
    must(status)
    return node


def graph_of(api, make):
    """A graph with one node of a kind, and the node."""
    owner = graph()
    return owner, added(api, owner, make(api, owner))


def bodies(given):
    count, address = int(given.fields[1]) >> 32, int(given.fields[2])
    return np.ctypeslib.as_array((np.ctypeslib.ctypes.c_uint64 * count).from_address(address)).tolist()


def instantiate(api, owner, flags=0):
    status, executable = asked(api.GraphInstantiateWithFlags, WORD, owner, flags)
    if not status:
        after_case.callback(api.GraphExecDestroy, executable)
    return status, executable


def instantiated(api, owner, flags=0):
    status, executable = instantiate(api, owner, flags)
    must(status)
    return executable


def run(api, executable):
    queue = stream()
    must(runtime.cudaDeviceSynchronize())
    return api.GraphLaunch(executable, queue) or api.StreamSynchronize(queue)


def run_once(api, owner):
    status, executable = instantiate(api, owner)
    return status or run(api, executable)


def nodes_of(api, owner):
    found, count = words(), words(16)
    must(api.GraphGetNodes(owner, found, count))
    return found[: count[0]].tolist()


def shape_of(api, owner):
    """The types of the nodes, and each edge's two nodes and its data."""
    nodes, (sources, targets, data), count = nodes_of(api, owner), (words(), words(), words()), words(16)
    must(api.GraphGetEdges(owner, sources, targets, data, count))
    edges = [(nodes.index(sources[at]), nodes.index(targets[at]), int(data[at])) for at in range(count[0])]
    return [asked(DRIVER.GraphNodeGetType, node, UINT)[1] for node in nodes], sorted(edges)


def captured(api, queue, body, mode=0):
    """What the body gives, the status of the capture's end, and the graph."""
    must(api.StreamBeginCapture(queue, mode))
    try:
        result = body()
    finally:
        status, owner = asked(api.StreamEndCapture, queue, WORD)
    if not status:
        after_case.callback(api.GraphDestroy, owner)
    return result, status, owner
