"""The shapes and arguments of launches, against each kernel directive."""

from sweep.areas._execution import (
    DIRECTIVES,
    DRIVER,
    INT,
    RUNTIME,
    WORD,
    arguments,
    asked,
    configuration,
    event,
    in_both,
    kernel,
    launch,
    launch_configured,
    own_kernel,
    report,
    seen_in,
    stream,
    words,
)
from sweep.areas._graphs import add, graph, instantiated, kernel_node, run_once
from sweep.calling import must
from sweep.cases import sweep


def shapes(*listed):
    return {"x".join(map(str, each)) if each else "none": each and (*each, 1, 1)[:3] for each in listed}


def _as_node(api, kind, memory, grid, block, shared):
    owner = graph()
    return add(api, owner, kernel_node(api, memory, kind, grid, block, shared))[0] or (0, run_once(api, owner))


WAYS = {
    "plain": lambda api, kind, memory, *shape: launch(api, kernel(api, kind), arguments(memory), *shape),
    "cooperative": lambda api, kind, memory, *shape: launch(
        api, kernel(api, kind), arguments(memory), *shape, call="LaunchCooperativeKernel"
    ),
    "configured": lambda api, kind, memory, *shape: launch_configured(
        api, kernel(api, kind), arguments(memory), configuration(*shape)
    ),
    "node": _as_node,
}


@in_both(
    *("way grid", "way block", "way shared"),
    way=WAYS,
    grid=shapes((2, 3, 2), (0,), (1, 0), (1, 1, 0), (1 << 31,), (1, 65536), (1, 1, 65536), (4224,), (4225,)),
    block=shapes((8, 2, 2), (0,), (1, 0), (1024,), (1025,), (1, 1024), (1, 1, 64), (1, 1, 65), (33, 32)),
    shared=[0, 1, 48 << 10, (48 << 10) + 1, 1 << 31],
)
def shape(api, way, grid, block, shared):
    memory = report()
    return way(api, "plain", memory, grid, block, shared), seen_in(memory)


@in_both(
    *("kind way", "kind block", "kind grid"),
    way=WAYS,
    kind=list(DIRECTIVES)[1:],
    grid=shapes((4, 2), (3,), (0,)),
    block=shapes((32, 2), (1,), (64,), (128,), (129,), (0, 0, 0)),
)
def against_directive(api, way, kind, grid, block):
    memory = report()
    return way(api, kind, memory, grid, block, 0), seen_in(memory)


@in_both("kind way", kind=["reqntid", "block_size", "block_size_2x2"], way=WAYS, grid=shapes((3,), (3, 2, 2)))
def block_left_to_the_kernel(api, kind, way, grid):
    memory = report()
    return way(api, kind, memory, grid, (1, 1, 1), 0), seen_in(memory)


@in_both(way=WAYS)
def too_many_blocks_in_clusters(api, way):
    memory = report()
    return way(api, "block_size_2x2", memory, (1, 32768, 1), (1, 1, 1), 0), seen_in(memory)


CLUSTERS = shapes((2,), None, (0, 0, 0), (1,), (2, 0, 0), (2, 2), (4,), (3,), (8,), (16,), (8, 2), (16, 2))


@in_both("kind cluster", "cluster any_size", kind=list(DIRECTIVES), cluster=CLUSTERS, any_size=[0, 1])
def cluster(api, kind, cluster, any_size):
    function, memory = own_kernel(api, kind) if any_size else kernel(api, kind), report()
    must(any_size and api.FuncSetAttribute(function, 14, 1))
    given = configuration((16, 2, 1), (32, 2, 1), attributes=[(4, cluster)] if cluster else [])
    return launch_configured(api, function, arguments(memory), given), seen_in(memory)


@in_both(
    *("required cluster", "required kind"),
    required=shapes((2,), (2, 0, 0), (0, 2, 1), (1,), (4,), (3,), (16,)),
    cluster=shapes(None, (2,), (4,)),
    kind=["plain", "explicit", "rank_2"],
)
def cluster_set_on_the_kernel(api, required, cluster, kind):
    function, memory = own_kernel(api, kind), report()
    statuses = [api.FuncSetAttribute(function, 11 + axis, side) for axis, side in enumerate(required)]
    given = configuration((16, 2, 1), attributes=[(4, cluster)] if cluster else [])
    return statuses, launch_configured(api, function, arguments(memory), given), seen_in(memory)


@in_both("allowed shared", allowed=[100 << 10, 0, 1000], shared=[0, 1000, 1001, 100 << 10], static=[0, 2000])
def shared_memory_limit(api, allowed, shared, static):
    function, memory = own_kernel(api, shared=static), report()
    must(api.FuncSetAttribute(function, 8, allowed))
    return launch(api, function, arguments(memory), shared=shared), seen_in(memory)


@in_both(queue={"null": 0, "legacy": 1, "per_thread": 2}, function=["given", "null"], given=["given", "null"])
def handles(api, queue, function, given):
    memory = report()
    function, given = kernel(api) * (function == "given"), arguments(memory) if given == "given" else 0
    return launch(api, function, given, queue=queue), seen_in(memory)[0]


@in_both(loaded_by={"runtime": RUNTIME, "driver": DRIVER})
def handle_of_the_other_api(api, loaded_by):
    memory = report()
    return launch(api, kernel(loaded_by), arguments(memory)), seen_in(memory)[0]


@sweep(
    "call keys",
    "call size",
    call=["LaunchKernel", "LaunchKernelEx"],
    keys={"both": (1, 2), "reversed": (2, 1), "buffer": (1,), "size": (2,), "none": (), "unknown": (1, 2, 3)},
    size=[12, 16, 13, 8, 4096, 40_000],
    also_pointers=[False, True],
)
def packed_arguments(call, keys, size, also_pointers):
    """Step 0 leaves the shape alone to show that the kernel ran, whatever a short buffer is padded with."""
    memory = report()
    values = {1: words(memory.address, *[0] * 5000), 2: words(size), 3: words()}
    extra = words(*(word for key in keys for word in (key, values[key])))
    pointers = arguments(memory) if also_pointers else 0
    if keys in ((1,), (2,), ()):  # a kernel that ran without its arguments would fault
        pointers = arguments(memory)
    if call == "LaunchKernel":
        return DRIVER.LaunchKernel(kernel(DRIVER), *[1] * 6, 0, 0, pointers, extra), seen_in(memory)[1]
    return DRIVER.LaunchKernelEx(configuration(), kernel(DRIVER), pointers, extra), seen_in(memory)[1]


LEAVE_THE_ERROR = {
    "FuncSetAttribute": lambda: (own_kernel(RUNTIME), 8, 1 << 16),
    "FuncSetAttribute:carveout": lambda: (own_kernel(RUNTIME), 9, 50),
    "FuncSetAttribute:cluster": lambda: (own_kernel(RUNTIME), 14, 1),
    "FuncSetAttribute:function": lambda: (own_kernel(DRIVER), 8, 1 << 16),
    "FuncSetAttribute:refused": lambda: (own_kernel(RUNTIME), 8, 1 << 30),
    "KernelSetAttributeForDevice": lambda: (own_kernel(RUNTIME), 8, 1 << 16, 0),
    "FuncSetCacheConfig": lambda: (own_kernel(RUNTIME), 1),
    "FuncSetSharedMemConfig": lambda: (own_kernel(RUNTIME), 1),
    "FuncGetAttributes": lambda: (words(), kernel(RUNTIME)),
    "FuncGetName": lambda: (WORD, kernel(RUNTIME)),
    "FuncGetParamInfo": lambda: (kernel(RUNTIME), 0, WORD, WORD),
    "OccupancyMaxActiveBlocksPerMultiprocessor": lambda: (INT, kernel(RUNTIME), 32, 0),
    "OccupancyAvailableDynamicSMemPerBlock": lambda: (WORD, kernel(RUNTIME), 1, 32),
    "OccupancyMaxPotentialClusterSize": lambda: (INT, kernel(RUNTIME), configuration()),
    "LaunchKernelExC": lambda: (configuration(), kernel(RUNTIME), arguments(report())),
    "GetDeviceProperties": lambda: (words(*[0] * 256), 0),
    "DeviceGetAttribute": lambda: (INT, 1, 0),
    "DeviceSynchronize": tuple,
    "SetDevice": lambda: (0,),
    "SetDeviceFlags": lambda: (0,),
    "StreamQuery": lambda: (stream(),),
    "EventRecord": lambda: (event(), 0),
    "GraphLaunch": lambda: (instantiated(RUNTIME, graph()), 0),
    "GraphAddKernelNode": lambda: (WORD, graph(), 0, 0, kernel_node(RUNTIME).fields),
    "Free": lambda: (0,),
}


@sweep(call=list(LEAVE_THE_ERROR))
def last_error_after(call):
    given = LEAVE_THE_ERROR[call]()
    RUNTIME.SetDevice(99)
    status = asked(RUNTIME[call.partition(":")[0]], *given)[0]
    return status, RUNTIME.PeekAtLastError(), RUNTIME.GetLastError(), RUNTIME.GetLastError()
