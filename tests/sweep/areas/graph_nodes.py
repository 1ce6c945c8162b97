"""The parameters of each kind of node: adding, reading back and running."""

import ctypes

import numpy as np

from sweep.areas._execution import (
    DRIVER,
    INT,
    RUNTIME,
    UINT,
    WORD,
    WRITE_TIME,
    asked,
    in_both,
    kernel,
    pair,
    report,
    seen_in,
    start,
    stream,
    words,
)
from sweep.areas._graphs import (
    CHILD,
    FREE,
    HOST,
    KINDS,
    NAMES,
    RECORD,
    WAIT,
    Parameters,
    add,
    add_typed,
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
    instantiate,
    instantiated,
    kernel_node,
    nodes_of,
    pinned,
    run,
    run_once,
)
from sweep.calling import made, must
from sweep.cases import around, bits, sweep

WAYS = {"typed": add_typed, "general": add}
MEMBER_WORDS = {0: (7, 9), 1: (22, 27), 2: (5, 6), 3: (2, 2), 4: (2, 2), 10: (15, 15), 12: (4, 4), 13: (3, 4)}
GETTERS = [
    *(f"Graph{name}NodeGetParams" for name in ("Kernel", "Memcpy", "Memset", "Host", "MemAlloc", "MemFree")),
    *("GraphChildGraphNodeGetGraph", "GraphEventWaitNodeGetEvent", "GraphEventRecordNodeGetEvent"),
]


@in_both(make=KINDS)
def type_and_getters(api, make):
    _, node = graph_of(api, make)
    getters = [api[name](node, words()) for name in GETTERS]
    return asked(api.GraphNodeGetType, node, INT), getters, api.GraphKernelNodeGetAttribute(node, 8, words())


@in_both(call=GETTERS)
def getter_of_null(api, call):
    return api[call](0, words())


@in_both(kind=[5, 8, 9, 14, -1, 9999], reserved={"none": None, "first": 1, "union": 20, "last": 31})
def general_parameters(api, kind, reserved):
    given = words(kind % (1 << 32))
    if reserved:
        given[reserved] = 1
    return api.GraphAddNode(words(), graph(), 0, 0, 0, given)


@in_both(make=KINDS)
def unused_words(api, make):
    """Which words of the union, past the kind's own, are refused when they are not 0."""
    refused = []
    for word in range(2, 31):
        owner = graph()
        given = make(api, owner).general(api)
        if word >= 2 + MEMBER_WORDS.get(given[0], (1, 1))[api.is_driver]:
            given[word] = 1
            refused += [word] * bool(api.GraphAddNode(words(), owner, 0, 0, 0, given))
    return refused


@sweep(make={"Memcpy": copy_node, "Memset": fill_node})
def null_context(make):
    given = make(DRIVER)
    return DRIVER[f"GraphAdd{NAMES[given.type]}Node"](words(), graph(), 0, 0, given.fields, 0)


@in_both(name=["Kernel", "Memcpy", "Memset", "Host", "ChildGraph", "EventWait", "EventRecord", "MemAlloc", "MemFree"])
def null_parameters(api, name):
    return api[f"GraphAdd{name}Node"](words(), graph(), 0, 0, 0, start())


def _relative(fields, *addresses):
    """With each address as an offset in its buffer."""
    return [next((f"+{word - base}" for base in addresses if 0 <= word - base < 256), word) for word in fields.tolist()]


@in_both(
    *("way extent", "at extent", "pitch extent"),
    way=WAYS,
    extent={
        "x".join(map(str, each)): each for each in [(8, 2, 2), (8, 1, 1), (8, 2, 1), (0, 1, 1), (8, 0, 1), (33, 2, 1)]
    },
    at={"0": (0, 0, 0), "inside": (4, 1, 0), "past_row": (30, 0, 0)},
    pitch=[32, 8, 0],
    rows=[4, 0, 1],
    direction=[4, 0, 1, 2, 3, 5],
)
def copy(api, way, extent, at, pitch, rows, direction):
    owner, to, source = graph(), buffer(), buffer()
    if direction in ((1,) if api.is_driver else (0, 1, 2)):  # the pointers must be what the direction says
        return way(api, owner, copy_node(api, to.address, source.address, extent, at, pitch, rows, direction))[0]
    must(RUNTIME.Memset(to, 0, 256))
    status, node = way(api, owner, copy_node(api, to.address, source.address, extent, at, pitch, rows, direction))
    if status:
        return status
    must(api.GraphMemcpyNodeGetParams(node, back := words()))
    return _relative(back[:25], to.address, source.address), run_once(api, owner), to.get().view(WORD)


@sweep(
    "added_by read_by", added_by={"runtime": RUNTIME, "driver": DRIVER}, read_by={"runtime": RUNTIME, "driver": DRIVER}
)
def copy_read_by_either_api(added_by, read_by):
    to, source = buffer().address, buffer().address
    node = added(added_by, graph(), copy_node(added_by, to, source, (8, 2, 2), (4, 1, 0)))
    return read_by.GraphMemcpyNodeGetParams(node, back := words()), _relative(back[:25], to, source)


@in_both("way direction", way=["captured", "1D"], direction=[4, 0, 1, 2, 3])
def linear_copy_read_back(api, way, direction):
    to, source = (pinned() if on_host else buffer().address for on_host in (direction in (0, 2), direction in (0, 1)))
    if way == "1D":
        node = asked(RUNTIME.GraphAddMemcpyNode1D, WORD, graph(), 0, 0, to, source, 8, direction)[1]
    else:
        queue = stream()
        (node,) = nodes_of(api, captured(api, queue, lambda: RUNTIME.MemcpyAsync(to, source, 8, direction, queue))[2])
    status = api.GraphMemcpyNodeGetParams(node, back := words())
    back.view(UINT)[[9, 31] if api.is_driver else 39] = 0  # padding
    return status, _relative(back[:25], to, source)


@sweep("call size", "call direction", call=["add", "set", "set_in_executable"], size=[8, 0], direction=[4, 3, 5, -1])
def linear_copy(call, size, direction):
    owner, to, source = graph(), buffer(), buffer()
    given = to, source.address + 100, size, direction
    if call == "add":
        return RUNTIME.GraphAddMemcpyNode1D(words(), owner, 0, 0, *given), run_once(RUNTIME, owner), to.get()[:12]
    node = added(RUNTIME, owner, copy_node(RUNTIME))
    if call == "set":
        return RUNTIME.GraphMemcpyNodeSetParams1D(node, *given), run_once(RUNTIME, owner), to.get()[:12]
    executable = instantiated(RUNTIME, owner)
    return RUNTIME.GraphExecMemcpyNodeSetParams1D(executable, node, *given), run(RUNTIME, executable), to.get()[:12]


@sweep(call=["GraphAddMemcpyNodeToSymbol", "GraphAddMemcpyNodeFromSymbol"])
def copy_of_no_symbol(call):
    return RUNTIME[call](words(), graph(), 0, 0, words(), words(), 4, 0, 4)


@in_both(
    *("size offset", "size pitch", "height pitch", "way size", "size width"),
    way=WAYS,
    size=[4, 1, 2, 0, 3, 8],
    offset=[0, 1, 2],
    pitch=[16, 0, 4, 9, 10],
    width=[2, 0],
    height=[2, 1, 0],
)
def fill(api, way, size, offset, pitch, width, height):
    owner, to, value = graph(), buffer(), 0x01020304 % 256**size
    status, node = way(api, owner, fill_node(api, to.address + offset, pitch, value, size, width, height))
    if status:
        return status
    must(api.GraphMemsetNodeGetParams(node, back := words()))
    return back[1:5], run_once(api, owner), to.get()[:32]


@sweep(
    "size width height",
    "size value",
    size=[1, 2],
    width=[16, 3],
    height=[1, 2],
    value=[0x10204008, 0xFFFFFFFF],
    offset=[0, 2],
)
def fill_with_wider_value(size, width, height, value, offset):
    owner, to = graph(), buffer()
    node = added(RUNTIME, owner, fill_node(RUNTIME, to.address + offset, 32, value, size, width, height))
    must(RUNTIME.GraphMemsetNodeGetParams(node, back := words()))
    return back[2], run_once(RUNTIME, owner), to.get()[:64].tobytes().hex()


@in_both(way=["added", "captured"], to_array=[True, False])
def array_copy_read_back(api, way, to_array):
    array, linear = made(RUNTIME.MallocArray, words(32, 0), 8, 4, 0, destroy=RUNTIME.FreeArray), buffer().address
    sides = [array, 1, 2, 0, 0, 0, 0, 0], [0, 2, 1, 0, linear, 32, 32, 4]
    given, queue = words(*sides[to_array], *sides[not to_array], 3, 2, 1, 3), stream()
    if way == "added":
        node = made(RUNTIME.GraphAddMemcpyNode, graph(), 0, 0, given)
    else:
        (node,) = nodes_of(api, captured(api, queue, lambda: RUNTIME.Memcpy3DAsync(given, queue))[2])
    status = api.GraphMemcpyNodeGetParams(node, back := words())
    back.view(UINT)[[9, 31] if api.is_driver else 39] = 0  # padding
    return status, ["array" if word == array else word for word in _relative(back[:25], linear)]


@in_both(place={"pinned": pinned, "pageable": lambda: words().ctypes.data})
def fill_of_host_memory(api, place):
    return add(api, graph(), fill_node(api, place()))[0]


@in_both("way function", way=WAYS, function={"given": WRITE_TIME, "null": 0})
def host(api, way, function):
    owner, mark = graph(), words()
    status, node = way(api, owner, Parameters(HOST, words(function, mark)))
    if status:
        return status
    must(api.GraphHostNodeGetParams(node, back := words()))
    return back[:2].tolist() == [function, mark.ctypes.data], run_once(api, owner), bool(mark[0])


@in_both(then=["instantiate", "clone", "set", "update", "nothing"])
def argument_written_through_the_node(api, then):
    memory, owner = report(), graph()
    node, executable = added(api, owner, kernel_node(api, memory)), instantiated(api, owner)
    must(DRIVER.GraphKernelNodeGetParams(node, back := words()))
    ctypes.c_uint.from_address(ctypes.c_uint64.from_address(int(back[5]) + 8).value).value = 9
    must(then == "set" and DRIVER.GraphExecKernelNodeSetParams(executable, node, back))
    must(then == "update" and api.GraphExecUpdate(executable, owner, words()))
    if then in ("instantiate", "clone"):
        executable = instantiated(api, owner if then == "instantiate" else asked(api.GraphClone, WORD, owner)[1])
    return run(api, executable), seen_in(memory)[0]


@in_both(given=["packed", "both", "neither"])
def kernel_arguments(api, given):
    memory, owner = report(), graph()
    parameters = kernel_node(api, memory)
    parameters.fields[5] *= given == "both"
    parameters.fields[6] = words(1, words(memory.address, 3), 2, words(12)).ctypes.data * (given != "neither")
    status, node = add_typed(api, owner, parameters)
    if status or given == "neither":
        return status
    must(DRIVER.GraphKernelNodeGetParams(node, back := words()))
    return bool(back[5]), bool(back[6]), run_once(api, owner), seen_in(memory)[0]


@sweep("function library_kernel", function=[True, False], library_kernel=[False, True], context=[False, True])
def kernel_of_a_library(function, library_kernel, context):
    memory, owner = report(), graph()
    given = kernel_node(DRIVER, memory)
    given.fields[0] *= function
    given.fields[7:9] = kernel(RUNTIME) * library_kernel, start() * context
    return add_typed(DRIVER, owner, given)[0] or run_once(DRIVER, owner), seen_in(memory)[0]


@in_both("way kind", way=WAYS, kind={"wait": WAIT, "record": RECORD}, flags=[0, 1, 2, 6])
def event_node(api, way, kind, flags):
    owner, point = graph(), asked(api.EventCreateWithFlags, WORD, flags)[1]
    status, node = way(api, owner, Parameters(kind, words(point)))
    getter = api.GraphEventWaitNodeGetEvent if kind == WAIT else api.GraphEventRecordNodeGetEvent
    return status or (asked(getter, node, WORD)[1] == point, run_once(api, owner), api.EventQuery(point))


@in_both(
    way=WAYS,
    size=[256, 0, 1, 1 << 40],
    kind=[1, 0, 3],
    handles=[0, 1, 2],
    location={f"{kind},{number}": (kind, number) for kind, number in [(1, 0), (0, 0), (1, 1), (1, -1), (2, 0), (5, 0)]},
    access={
        "none": (),
        **{
            f"{a},{b},{c}": [(a, b, c)]
            for a, b, c in [(1, 0, 3), (1, 0, 1), (1, 0, 0), (1, 0, 2), (1, 1, 3), (0, 0, 3)]
        },
    },
)
def allocation(api, way, size, kind, handles, location, access):
    given = allocation_node(api, size, kind, handles, location, access)
    status, node = way(api, graph(), given)
    if status:
        return status
    must(api.GraphMemAllocNodeGetParams(node, back := words()))
    return back[:2], back[12:14], bool(back[14] == given.fields[14] != 0)


@in_both(of=["own", "own_twice", "own_unordered", "inside", "plain_memory", "other_graph", "freed_elsewhere"])
def free(api, of):
    owner, given = graph(), allocation_node(api)
    holder = graph() if of in ("other_graph", "freed_elsewhere") else owner
    first = added(api, holder, given)
    address = buffer().address if of == "plain_memory" else given.fields[14] + 8 * (of == "inside")
    if of in ("own_twice", "freed_elsewhere"):
        added(api, holder, Parameters(FREE, words(address)), [first])
    after = [first] if holder == owner and of != "own_unordered" else []
    return add_typed(api, owner, Parameters(FREE, words(address)), after)[0]


@in_both("freed flags", freed=[True, False], flags=[0, 1])
def allocation_launched_twice(api, freed, flags):
    owner, given = graph(), allocation_node(api)
    node = added(api, owner, given)
    if freed:
        added(api, owner, Parameters(FREE, words(given.fields[14])), [node])
    executable = instantiated(api, owner, flags)
    return run(api, executable), run(api, executable), freed or api.Free(given.fields[14])


@sweep(way=WAYS, operation=around([2, 5, 3, 6]), count=[1, 0, 2, 257], flags=bits(1))
def batch(way, operation, count, flags):
    owner, to = graph(), buffer()
    given = batch_node(DRIVER, to.address, operation, count, flags)
    status, node = way(DRIVER, owner, given)
    if status or operation not in (2, 5):
        return status
    status = DRIVER.GraphBatchMemOpNodeGetParams(node, back := words())
    first = status or (count and _relative(np.frombuffer(ctypes.string_at(int(back[2]), 32), WORD), to.address))
    return first, back.view(UINT)[2], run_once(DRIVER, owner), to.get()[:8]


@in_both("make ownership", make=KINDS, ownership=[0, 1, 2])
def child(api, make, ownership):
    inner, owner = asked(api.GraphCreate, WORD, 0)[1], graph()
    added(api, inner, make(api, inner))
    status, node = add(api, owner, Parameters(CHILD, words(inner, ownership)))
    return status or (asked(api.GraphChildGraphNodeGetGraph, node, WORD)[1] == inner, instantiate(api, owner)[0])


@in_both()
def child_that_is_the_graph_itself(api):
    owner = graph()
    return add_typed(api, owner, Parameters(CHILD, words(owner)))[0]


@in_both("kind size", "kind default", kind=around([0, 2, 1]), size=[2, 1, 0, 3], default=[0, 1, 2], flags=[1, 2, 3])
def conditional(api, kind, size, default, flags):
    """Body n adds 10 ** n."""
    owner, memory = graph(), report()
    status, handle = condition(api, owner, default, flags)
    given = conditional_node(api, handle, kind, size)
    if status or (status := add(api, owner, given)[0]) or (kind == 1 and default):
        return status
    for index, body in enumerate(bodies(given)):
        added(api, body, kernel_node(api, memory, grid=(1, 1, 1), step=10**index))
    return run_once(api, owner), seen_in(memory)[0]


@in_both(make=KINDS)
def in_conditional_body(api, make):
    owner = graph()
    given = conditional_node(api, condition(api, owner, 0)[1])
    added(api, owner, given)
    return add(api, bodies(given)[0], make(api, owner))[0], instantiate(api, owner)[0]


@in_both(handle=["twice", "foreign", "zero", "unused"])
def conditional_handle(api, handle):
    owner, parameters = graph(), words()
    value = condition(api, graph() if handle == "foreign" else owner)[1] * (handle != "zero")
    statuses = [
        add(api, owner, conditional_node(api, value))[0] for _ in range({"twice": 2, "unused": 0}.get(handle, 1))
    ]
    return statuses, api.GraphInstantiateWithParams(words(), owner, parameters), parameters[3]


@in_both(flags=[0, 1], reserved=[0, 1])
def general_copy_flags(api, flags, reserved):
    given = copy_node(api).general(api)
    given[2] = pair(flags, reserved)
    return api.GraphAddNode(words(), graph(), 0, 0, 0, given)
