"""Graphs' edges and queries, cloning, instantiating, user objects and graphs' memory."""

import os
import tempfile

from sweep.areas._execution import (
    DO_NOTHING,
    DRIVER,
    RUNTIME,
    UINT,
    WORD,
    asked,
    driver,
    in_both,
    report,
    seen_in,
    stream,
    words,
)
from sweep.areas._graphs import (
    KINDS,
    add,
    added,
    bodies,
    graph,
    graph_of,
    instantiate,
    instantiated,
    kernel_node,
    nodes_of,
    run,
    shape_of,
)
from sweep.calling import after_case, made, must
from sweep.cases import around, bits, sweep


def _nodes(api, *kinds):
    owner = graph()
    return owner, *(added(api, owner, KINDS[kind](api, owner)) for kind in kinds)


@in_both(flags=bits(1))
def create(api, flags):
    status, owner = asked(api.GraphCreate, WORD, flags)
    return status or api.GraphDestroy(owner)


@in_both(
    call=[
        *("GraphDestroy", "GraphDestroyNode", "GraphExecDestroy", "GraphLaunch", "GraphUpload", "GraphClone"),
        *("GraphGetNodes", "GraphGetRootNodes", "GraphNodeGetType", "GraphExecGetFlags", "GraphNodeFindInClone"),
        *("GraphInstantiateWithFlags", "GraphExecUpdate", "UserObjectRetain", "GraphAddEmptyNode"),
    ]
)
def null_handle(api, call):
    return api[call](0, 0, 0, 0)


EDGES = {
    f"{source},{target},{kind}": source | target << 8 | kind << 16
    for source, target, kind in [(a, 0, c) for a in range(4) for c in range(3)] + [(0, 1, 0), (1, 1, 1)]
} | {"reserved": 1 << 24}
ENDS = {f"{a}-{b}": (a, b) for a in ("kernel", "fill") for b in ("kernel", "fill")} | {
    "kernel-empty": ("kernel", "empty")
}


@in_both("edge ends", edge=EDGES, ends=ENDS)
def edge_data(api, edge, ends):
    owner, first, second = _nodes(api, *ends)
    status = api.GraphAddDependencies(owner, words(first), words(second), words(edge), 1)
    return status, shape_of(api, owner), instantiate(api, owner)[0]


@in_both(edge=EDGES)
def edge_data_of_new_node(api, edge):
    owner, first = _nodes(api, "kernel")
    status = api.GraphAddNode(words(), owner, words(first), words(edge), 1, KINDS["kernel"](api, owner).general(api))
    return status, shape_of(api, owner)


CHANGES = {
    "new": [(1, 2)],
    "none": [],
    "existing": [(0, 1)],
    "reversed": [(1, 0)],
    "to_itself": [(2, 2)],
    "new_twice": [(1, 2), (1, 2)],
    "existing_twice": [(0, 1), (0, 1)],
    "new_then_existing": [(1, 2), (0, 1)],
    "existing_then_new": [(0, 1), (1, 2)],
    "foreign": [(0, 3)],
    "null": [(0, 4)],
}


@in_both("call edges", "call edge", call=["Add", "Remove"], edges=CHANGES, edge=[0, EDGES["1,0,1"]])
def change_edges(api, call, edges, edge):
    owner, *nodes = _nodes(api, "kernel", "kernel", "kernel")
    nodes += _nodes(api, "kernel")[1], 0
    must(api.GraphAddDependencies(owner, words(nodes[0]), words(nodes[1]), 0, 1))
    ends = (words(*(nodes[each[side]] for each in edges)) for side in (0, 1))
    status = api[f"Graph{call}Dependencies"](owner, *ends, words(edge, edge), len(edges))
    return status, shape_of(api, owner)[1], instantiate(api, owner)[0]


@in_both(after={"one": [0], "two": [0, 1], "twice": [0, 0], "foreign": [2], "null": [3]})
def dependencies_of_new_node(api, after):
    owner, *nodes = _nodes(api, "empty", "empty")
    nodes += _nodes(api, "empty")[1], 0
    return api.GraphAddEmptyNode(words(), owner, words(*(nodes[each] for each in after)), len(after)), shape_of(
        api, owner
    )


@in_both(
    *("call room", "call arrays", "call arrays edge"),
    call=["GetNodes", "GetRootNodes", "GetEdges", "NodeGetDependencies", "NodeGetDependentNodes"],
    room=[4, 0, 1],
    arrays=["all", "none", "no_data", "only_data"],
    edge=[0, EDGES["1,0,1"]],
)
def query(api, call, room, arrays, edge):
    owner, *nodes = _nodes(api, "kernel", "kernel", "kernel")
    must(api.GraphAddDependencies(owner, words(*nodes[:2]), words(*nodes[1:]), words(edge, edge), 2))
    found = [words(*[7] * 5) if arrays in ("all", "no_data") else 0 for _ in range(1 + (call == "GetEdges"))]
    data = [words(*[7] * 5) if arrays in ("all", "only_data") else 0] * (not call.endswith(("GetNodes", "RootNodes")))
    status = api[f"Graph{call}"](nodes[1] if call.startswith("Node") else owner, *found, *data, count := words(room))
    listed = [each[:5].tolist() for each in found + data if not isinstance(each, int)]
    return status or (
        count[0],
        [[f"node {nodes.index(one)}" if one in nodes else one for one in each] for each in listed],
    )


@in_both(make=KINDS)
def clone(api, make):
    owner, node = graph_of(api, make)
    status, twin = asked(api.GraphClone, WORD, owner)
    if status:
        return status
    after_case.callback(api.GraphDestroy, twin)
    found = asked(api.GraphNodeFindInClone, WORD, node, twin)[1]
    return shape_of(api, twin), [found] == nodes_of(api, twin), api.GraphNodeFindInClone(words(), node, owner)


@in_both("kind destroyed", kind=list(KINDS), destroyed=["it", "neighbour", "edge"])
def destroy_node(api, kind, destroyed):
    owner, node = _nodes(api, kind)
    neighbour = added(api, owner, KINDS["empty"](api, owner), [node])
    if destroyed == "edge":
        return api.GraphRemoveDependencies(owner, words(node), words(neighbour), 0, 1)
    return api.GraphDestroyNode(node if destroyed == "it" else neighbour), shape_of(api, owner)


@in_both("make flags", make=KINDS, flags=[0, 1, 4, 8])
def instantiate_twice(api, make, flags):
    owner, node = graph_of(api, make)
    parameters = words(flags, 0, 7, 7)
    status, executable = asked(api.GraphInstantiateWithParams, WORD, owner, parameters)
    if not status:
        after_case.callback(api.GraphExecDestroy, executable)
    culprit = "node" if parameters[2] == node else parameters[2]
    return status, parameters[3], culprit, instantiate(api, owner, flags)[0]


@in_both("flags call", flags=[*bits(4), 1 << 40], call=["WithFlags", "WithParams"])
def instantiation_flags(api, flags, call):
    owner, parameters = graph_of(api, KINDS["kernel"])[0], words(flags, stream())
    status, executable = asked(
        api[f"GraphInstantiate{call}"], WORD, owner, flags if call == "WithFlags" else parameters
    )
    if status:
        return status, parameters[3]
    after_case.callback(api.GraphExecDestroy, executable)
    return asked(api.GraphExecGetFlags, executable, WORD), run(api, executable)


@in_both(flags=[0, 4], cycle=[False, True])
def instantiate_empty_or_cyclic(api, flags, cycle):
    owner, *nodes = _nodes(api, *["kernel"] * 2 * cycle)
    must(cycle and api.GraphAddDependencies(owner, words(*nodes), words(*nodes[::-1]), 0, 2))
    return api.GraphInstantiateWithParams(words(), owner, parameters := words(flags)), parameters[3]


@in_both("call queue", call=["GraphLaunch", "GraphUpload"], queue=[0, 1, 2])
def default_streams(api, call, queue):
    executable = instantiated(api, graph_of(api, KINDS["kernel"])[0])
    return api[call](executable, queue), api.DeviceSynchronize()


@in_both(make=KINDS)
def switch_node(api, make):
    owner, node = graph_of(api, make)
    executable = instantiated(api, owner)
    return [
        (api.GraphNodeSetEnabled(executable, node, value), asked(api.GraphNodeGetEnabled, executable, node, UINT))
        for value in (0, 2)
    ]


@in_both(call=["GraphDestroy", "GraphClone", "instantiate", "add"], kind=["child", "conditional"])
def on_inner_graph(api, call, kind):
    owner = graph()
    node = added(api, owner, given := KINDS[kind](api, owner))
    inner = bodies(given)[0] if kind == "conditional" else asked(api.GraphChildGraphNodeGetGraph, node, WORD)[1]
    if call == "add":
        return add(api, inner, KINDS["allocate"](api, inner))[0]
    if call == "instantiate":
        return instantiate(api, inner)[0]
    return api[call](*[words()] * (call == "GraphClone"), inner)


@in_both(flags=[0, *(1 << each for each in range(17)), 1 << 31], name=["graph.dot", "absent/graph.dot"])
def dot_file(api, flags, name):
    path = os.path.join(after_case.enter_context(tempfile.TemporaryDirectory()), name)
    return api.GraphDebugDotPrint(graph_of(api, KINDS["kernel"])[0], path.encode(), flags), os.path.exists(path)


COUNTS = [1, 0, 2, 1 << 31]


@in_both(destructor={"given": DO_NOTHING, "null": 0}, references=COUNTS, flags=[1, 0, 2, 3])
def create_user_object(api, destructor, references, flags):
    return api.UserObjectCreate(words(), 0, destructor, references, flags)


@in_both("call count", call=["UserObjectRetain", "UserObjectRelease"], count=COUNTS)
def count_references(api, call, count):
    return api[call](made(api.UserObjectCreate, 0, DO_NOTHING, 3, 1), count)


@in_both(retained=COUNTS, flags=bits(2), released=COUNTS)
def references_of_graph(api, retained, flags, released):
    owner, held = graph(), made(api.UserObjectCreate, 0, DO_NOTHING, 9, 1)
    return api.GraphRetainUserObject(owner, held, retained, flags), api.GraphReleaseUserObject(owner, held, released)


@in_both("attribute value", attribute=around(range(4)), value=[0, 1], device=[0, 1, -1])
def memory_attribute(api, attribute, value, device):
    statuses = api.DeviceGraphMemTrim(device), api.DeviceSetGraphMemAttribute(device, attribute, words(value))
    return statuses, api.DeviceGetGraphMemAttribute(device, attribute, words())


@sweep(flags=bits(4))
def instantiate_under_the_short_name(flags):
    status, executable = asked(RUNTIME.GraphInstantiate, WORD, graph_of(RUNTIME, KINDS["kernel"])[0], flags)
    return status or RUNTIME.GraphExecDestroy(executable)


@sweep(edge=[0, EDGES["1,0,1"]])
def older_calls_without_edge_data(edge):
    owner, first, second, third = _nodes(DRIVER, "kernel", "kernel", "kernel")
    must(DRIVER.GraphAddDependencies(owner, words(first), words(second), words(edge), 1))
    statuses = [
        driver.cuGraphGetEdges(owner, words(), words(), words(4)),
        driver.cuGraphNodeGetDependencies(second, words(), words(4)),
        driver.cuGraphNodeGetDependentNodes(first, words(), words(4)),
        driver.cuGraphAddDependencies(owner, words(second), words(third), 1),
        driver.cuGraphRemoveDependencies(owner, words(first), words(second), 1),
        driver.cuGraphAddNode(words(), owner, words(third), 1, KINDS["empty"](DRIVER, owner).general(DRIVER)),
    ]
    return statuses, shape_of(DRIVER, owner)


@sweep("call kind", call=["cuGraphInstantiate_v2", "cuGraphInstantiate"], kind=["kernel", "fill"])
def older_calls_on_executables(call, kind):
    owner, memory = graph(), report()
    node = made(driver.cuGraphAddKernelNode, owner, 0, 0, kernel_node(DRIVER, memory).fields)
    executable = made(driver[call], owner, words(), words(), 64, destroy=DRIVER.GraphExecDestroy)
    status, culprit, reason = asked(driver.cuGraphExecUpdate, executable, _nodes(DRIVER, kind)[0], WORD, UINT)
    statuses = [
        driver.cuGraphKernelNodeSetParams(node, kernel_node(DRIVER, memory, step=5).fields),
        driver.cuGraphKernelNodeGetParams(node, back := words()),
        driver.cuGraphExecKernelNodeSetParams(executable, node, back),
    ]
    return status, bool(culprit), reason, statuses, back[7:9], run(DRIVER, executable), seen_in(memory)[0]
