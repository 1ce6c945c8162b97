"""Changing a node's parameters: in its graph, in an executable, and by updating that from another graph."""

from sweep.areas._execution import (
    DRIVER,
    RUNTIME,
    UINT,
    arguments,
    attribute_value,
    in_both,
    kernel,
    launch,
    report,
    seen_in,
    start,
    stream,
    words,
)
from sweep.areas._graphs import (
    BATCH,
    CHILD,
    KINDS,
    NAMES,
    RECORD,
    WAIT,
    Parameters,
    added,
    allocation_node,
    batch_node,
    bodies,
    buffer,
    captured,
    condition,
    conditional_node,
    copy_node,
    fill_node,
    graph,
    graph_of,
    instantiated,
    kernel_node,
    pinned,
    run,
    run_once,
)
from sweep.calling import made, must
from sweep.cases import sweep


def _update(api, executable, other):
    """The status, the reason, and whether it names each of two nodes."""
    status = api.GraphExecUpdate(executable, other, result := words(7, 7, 7))
    return status, result.view(UINT)[0], bool(result[1]), bool(result[2])


def _setter(api, given, in_executable):
    name = NAMES[given.type] + ("NodeSetEvent" if given.type in (WAIT, RECORD) else "NodeSetParams")
    return (DRIVER if given.type == BATCH else api)[f"Graph{'Exec' * in_executable}{name}"]


def _change(api, way, owner, node, given, runs=True):
    """The outcome of the change, and of a launch after it."""
    if way in ("graph", "graph_general"):
        general = way == "graph_general"
        call = api.GraphNodeSetParams if general else _setter(api, given, False)
        status = call(node, given.general(api) if general else given.typed())
        return status, runs and run_once(api, owner)
    executable = instantiated(api, owner)
    if way == "update":
        added(api, other := graph(), given)
        outcome = _update(api, executable, other)
    elif way == "executable":
        outcome = _setter(api, given, True)(executable, node, given.typed(), start())
    else:
        outcome = api.GraphExecNodeSetParams(executable, node, given.general(api))
    return outcome, runs and run(api, executable)


WAYS = ["executable", "graph", "update"]
SETTABLE = {name: KINDS[name] for name in ("kernel", "copy", "fill", "host", "wait", "record", "batch")}


@in_both("way before", "way after", way=["graph_general", "executable_general"], before=KINDS, after=KINDS)
def general_setter(api, way, before, after):
    owner, node = graph_of(api, before)
    return _change(api, way, owner, node, after(api, graph()), runs=False)


@in_both("way make", way=["graph_general", "executable_general"], make=KINDS)
def general_setter_of_own_kind(api, way, make):
    return general_setter(api, way, make, make)


@in_both("way make same", way=WAYS[:2], make=SETTABLE, same=[True, False])
def typed_setter(api, way, make, same):
    owner, node = graph_of(api, make if same else KINDS["empty"])
    return _change(api, way, owner, node, make(api, owner))


@in_both("make same", make=KINDS, same=["itself", "alike", "empty"])
def update_each_kind(api, make, same):
    owner, _ = graph_of(api, make)
    other = owner if same == "itself" else graph_of(api, make if same == "alike" else KINDS["empty"])[0]
    return _update(api, instantiated(api, owner), other)


KERNELS = {
    "plain": ("plain", (4, 1, 1)),
    "odd": ("plain", (3, 1, 1)),
    "paired": ("explicit_of_2", (4, 1, 1)),
    "block_size": ("block_size_2x2", (4, 1, 1)),
}


@in_both("way before after", way=WAYS, before=KERNELS, after=KERNELS)
def change_kernel(api, way, before, after):
    owner, memory = graph(), report()
    node = added(api, owner, kernel_node(api, memory, *before, (32, 2, 1)))
    return _change(api, way, owner, node, kernel_node(api, memory, *after, (32, 2, 1), 16, 100)), seen_in(memory)


ATTRIBUTES = {
    "priority": (8, -2),
    "cooperative": (2, 1),
    "cluster": (4, 2, 1, 1),
    "cluster_policy": (5, 1),
    "domain": (10, 1),
    "carveout": (14, 50),
}


@in_both("attribute on", "attribute flags", attribute=ATTRIBUTES, on=["new", "old"], flags=[0, 8])
def update_attribute(api, attribute, on, flags):
    memory, graphs = report(), {"old": graph(), "new": graph()}
    nodes = {name: added(api, each, kernel_node(api, memory)) for name, each in graphs.items()}
    must(api.GraphKernelNodeSetAttribute(nodes[on], attribute[0], attribute_value(*attribute[1:])))
    executable = instantiated(api, graphs["old"], flags)
    return _update(api, executable, graphs["new"]), run(api, executable), seen_in(memory)


@in_both("way attribute", way=WAYS[:2], attribute=ATTRIBUTES)
def attribute_after_new_parameters(api, way, attribute):
    owner, memory = graph(), report()
    node = added(api, owner, kernel_node(api, memory))
    must(api.GraphKernelNodeSetAttribute(node, attribute[0], attribute_value(*attribute[1:])))
    outcome = _change(api, way, owner, node, kernel_node(api, memory, grid=(6, 1, 1)))
    must(api.GraphKernelNodeGetAttribute(node, attribute[0], value := attribute_value()))
    return outcome, value.view(UINT)[:3], seen_in(memory)


FILLS = {
    "row": {},
    "wider_row": {"width": 4},
    "bytes": {"size": 1, "value": 7},
    "rows": {"height": 2},
    "more_rows": {"height": 3},
    "wider_rows": {"height": 2, "width": 4},
    "closer_rows": {"height": 2, "pitch": 16},
    "rows_of_bytes": {"height": 2, "size": 1, "value": 7},
    "rows_of_sevens": {"height": 2, "value": 7},
}


@in_both("way before after", way=["executable", "update"], before={"row": {}, "rows": FILLS["rows"]}, after=FILLS)
def change_fill(api, way, before, after):
    owner, to = graph(), buffer()
    node = added(api, owner, fill_node(api, **before))
    return _change(api, way, owner, node, fill_node(api, to.address, **after)), to.get()[:72].view(UINT)


EXTENTS = {"row": (8, 1, 1), "wider_row": (16, 1, 1), "rows": (8, 2, 1), "more_rows": (8, 3, 1), "box": (8, 2, 2)}


@in_both("way before after", way=["executable", "update"], before={"row": (8, 1, 1), "rows": (8, 2, 1)}, after=EXTENTS)
def change_copy(api, way, before, after):
    owner, to = graph(), buffer()
    node = added(api, owner, copy_node(api, extent=before))
    given = copy_node(api, to.address, extent=after, at=(4, 0, 0))
    return _change(api, way, owner, node, given), to.get()[::16]


@in_both("way changed", way=["executable", "update"], changed=["nothing", "source", "position", "width"])
def change_part_of_2d_copy(api, way, changed):
    owner, same = graph(), {"to": buffer().address, "source": buffer().address, "extent": (8, 2, 1)}
    node = added(api, owner, copy_node(api, **same))
    changes = {"source": {"source": buffer().address}, "position": {"at": (4, 0, 0)}, "width": {"extent": (4, 2, 1)}}
    return _change(api, way, owner, node, copy_node(api, **same | changes.get(changed, {})))


@sweep("way before after", way=["executable", "update"], before=[4, 3, 1], after=[4, 3, 1])
def change_direction_of_copy(way, before, after):
    owner, source = graph(), made(RUNTIME.MallocManaged, 256, 1, destroy=RUNTIME.Free)
    node = added(RUNTIME, owner, copy_node(RUNTIME, source=source, direction=before))
    return _change(RUNTIME, way, owner, node, copy_node(RUNTIME, source=source, direction=after))


PLACES = {
    "device": lambda: buffer().address,
    "pinned": pinned,
    "pageable": lambda: words().ctypes.data,
    "managed": lambda: made(RUNTIME.MallocManaged, 256, 1, destroy=RUNTIME.Free),
}


@sweep(
    "before after",
    "way before",
    "side before",
    way=["executable", "update"],
    side=["source", "to"],
    before=PLACES,
    after=PLACES,
)
def change_memory_of_copy(way, side, before, after):
    owner = graph()
    node = added(RUNTIME, owner, copy_node(RUNTIME, **{side: before()}))
    return _change(RUNTIME, way, owner, node, copy_node(RUNTIME, **{side: after()}))


@sweep(
    "way before after", way=["executable", "update"], before=["device", "pinned"], after=["device", "pinned", "managed"]
)
def change_memory_of_fill(way, before, after):
    owner = graph()
    node = added(RUNTIME, owner, fill_node(RUNTIME, PLACES[before]()))
    return _change(RUNTIME, way, owner, node, fill_node(RUNTIME, PLACES[after]()))


@sweep("way after", way=WAYS, after={"same": (2, 1), "wider": (5, 1), "longer": (2, 2)})
def change_batch(way, after):
    owner, to = graph(), buffer()
    node = added(DRIVER, owner, batch_node(DRIVER))
    return _change(DRIVER, way, owner, node, batch_node(DRIVER, to.address, *after)), to.get()[:8]


@in_both(size=[256, 512])
def change_allocation(api, size):
    owner = graph()
    node = added(api, owner, allocation_node(api))
    return _change(api, "update", owner, node, allocation_node(api, size), runs=False)


TOPOLOGIES = {
    "same": [[], [], [0, 1]],
    "fewer_nodes": [[], []],
    "more_nodes": [[], [], [0, 1], []],
    "fewer_edges": [[], [], [0]],
    "more_edges": [[], [0], [0, 1]],
    "edges_swapped": [[], [], [1, 0]],
    "chain": [[], [0], [1]],
}


def _built(api, topology, memory, step=1):
    owner, nodes = graph(), []
    for index, after in enumerate(topology):
        given = kernel_node(api, memory, grid=(1, 1, 1), step=step * 10**index)
        nodes.append(added(api, owner, given, [nodes[each] for each in after]))
    return owner, nodes


@in_both("topology as_child", topology=TOPOLOGIES, as_child=[False, True])
def update_topology(api, topology, as_child):
    memory = report()
    (old, nodes), (new, _) = _built(api, TOPOLOGIES["same"], memory), _built(api, topology, memory, 2)
    if as_child:
        node = added(api, owner := graph(), Parameters(CHILD, words(old)))
        return _change(api, "executable", owner, node, Parameters(CHILD, words(new))), seen_in(memory)[0]
    executable = instantiated(api, old)
    must(api.GraphNodeSetEnabled(executable, nodes[0], 0))
    return _update(api, executable, new), run(api, executable), seen_in(memory)[0]


ORDERS = {"same": "abcd", "chains_swapped": "cdab", "interleaved": "acbd", "ends_swapped": "acdb", "backwards": "badc"}


@in_both("order short", order=ORDERS, short=[False, True])
def update_pairs_nodes(api, order, short):
    """Two chains, a-b and c-d, whose nodes are made in another order. The node that a is paired with stays off."""
    memory, graphs = report(), []
    for names in (ORDERS["same"], order):
        graphs.append(owner := graph())
        steps = {name: 10 ** "abcd".index(name) for name in names if not (short and name == "c")}
        nodes = {name: added(api, owner, kernel_node(api, memory, grid=(1, 1, 1), step=steps[name])) for name in steps}
        must(
            api.GraphAddDependencies(
                owner, words(nodes["a"], nodes.get("c", 0)), words(nodes["b"], nodes["d"]), 0, 2 - short
            )
        )
        if len(graphs) == 1:
            executable = instantiated(api, owner)
            must(api.GraphNodeSetEnabled(executable, nodes["a"], 0))
    return _update(api, executable, graphs[1]), run(api, executable), seen_in(memory)[0]


@in_both(old=[0, 0x010001], new=[0, 0x010001, 2])
def update_edge_data(api, old, new):
    graphs = []
    for edge in (old, new):
        owner, nodes = _built(api, [[], []], report())
        must(api.GraphAddDependencies(owner, words(nodes[0]), words(nodes[1]), words(edge), 1))
        graphs.append(owner)
    return _update(api, instantiated(api, graphs[0]), graphs[1])


@in_both(after={"same": (0, 1, 1), "default_0": (0, 1, 0), "with_else": (0, 2, 1), "switch": (2, 1, 0)})
def update_conditional(api, after):
    memory, graphs = report(), []
    for step, (kind, size, default) in enumerate([(0, 1, 1), after], 1):
        graphs.append(graph())
        added(api, graphs[-1], given := conditional_node(api, condition(api, graphs[-1], default)[1], kind, size))
        added(api, bodies(given)[0], kernel_node(api, memory, step=step))
    executable = instantiated(api, graphs[0])
    return _update(api, executable, graphs[1]), run(api, executable), seen_in(memory)[0]


@in_both(node=["later", "foreign", "destroyed_neighbour"])
def node_outside_the_executable(api, node):
    owner, nodes = _built(api, [[], []], report())
    executable = instantiated(api, owner)
    if node == "destroyed_neighbour":
        must(api.GraphDestroyNode(nodes[1]))
    else:
        nodes[0] = added(api, owner if node == "later" else graph(), kernel_node(api))
    return api.GraphExecKernelNodeSetParams(executable, nodes[0], kernel_node(api).fields)


@in_both("priority flags", priority=[0, -3], flags=[0, 8])
def update_from_capture(api, priority, flags):
    memory, function = report(), kernel(api)
    graphs = [
        captured(api, queue, lambda queue=queue, step=step: launch(api, function, arguments(memory, step), queue=queue))
        for queue, step in ((stream(), 1), (stream(0, priority), 5))
    ]
    executable = instantiated(api, graphs[0][2], flags)
    return _update(api, executable, graphs[1][2]), run(api, executable), seen_in(memory)[0]


@in_both()
def update_without_a_result(api):
    owner, _ = graph_of(api, KINDS["kernel"])
    return api.GraphExecUpdate(instantiated(api, owner), owner, 0)
