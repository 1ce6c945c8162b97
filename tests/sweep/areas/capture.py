"""What each call does while a stream is being captured."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sweep.areas._execution import (
    DO_NOTHING,
    DRIVER,
    FLOAT,
    INT,
    NON_BLOCKING,
    RUNTIME,
    WORD,
    arguments,
    asked,
    attribute_value,
    driver,
    event,
    in_both,
    kernel,
    launch,
    ptx,
    report,
    start,
    stream,
    words,
)
from sweep.areas._graphs import added, buffer, captured, fill_node, graph, instantiated, shape_of
from sweep.calling import after_case, made, must
from sweep.cases import around, bits, sweep

MODES = {"global": 0, "thread_local": 1, "relaxed": 2}


def _recorded():
    point = event()
    must(RUNTIME.EventRecord(point, 0) or RUNTIME.EventSynchronize(point))
    return point


def _executable(api):
    owner = graph()
    added(api, owner, fill_node(api))
    return instantiated(api, owner)


def _call(call, *given):
    return lambda: call(*given)


# Each prepares what it needs, and gives the call to make.
IN_STREAM = {
    "launch": lambda api, queue: _call(launch, api, kernel(api), arguments(report()), (1, 1, 1), (1, 1, 1), 0, queue),
    "bad_launch": lambda api, queue: _call(launch, api, kernel(api), words(), (0, 1, 1), (1, 1, 1), 0, queue),
    "cooperative": lambda api, queue: _call(
        launch, api, kernel(api), arguments(report()), (1, 1, 1), (1, 1, 1), 0, queue, "LaunchCooperativeKernel"
    ),
    "fill": lambda api, queue: _call(api.MemsetAsync, buffer(), 0, 4, queue),
    "empty_fill": lambda api, queue: _call(api.MemsetAsync, buffer(), 0, 0, queue),
    "copy": lambda api, queue: _call(api.MemcpyAsync, buffer(), buffer(), 4, *[4] * (not api.is_driver), queue),
    "host_function": lambda api, queue: _call(api.LaunchHostFunc, queue, DO_NOTHING, 0),
    "callback": lambda api, queue: _call(api.StreamAddCallback, queue, DO_NOTHING, 0, 0),
    "record": lambda api, queue: _call(api.EventRecord, event(), queue),
    "record_external": lambda api, queue: _call(api.EventRecordWithFlags, event(), queue, 1),
    "wait_for_new": lambda api, queue: _call(api.StreamWaitEvent, queue, event(), 0),
    "wait_for_recorded": lambda api, queue: _call(api.StreamWaitEvent, queue, _recorded(), 0),
    "wait_external": lambda api, queue: _call(api.StreamWaitEvent, queue, _recorded(), 1),
    "write_value": lambda api, queue: _call(DRIVER.StreamWriteValue32_v2, queue, buffer(), 1, 0),
    "graph_launch": lambda api, queue: _call(api.GraphLaunch, _executable(api), queue),
    "graph_upload": lambda api, queue: _call(api.GraphUpload, _executable(api), queue),
    "begin_capture": lambda api, queue: (
        lambda: api.StreamBeginCapture(queue, 2) or api.StreamEndCapture(queue, words())
    ),
    "get_context": lambda api, queue: _call(DRIVER.StreamGetCtx, queue, words()),
    "capture_info": lambda api, queue: _call(api.StreamGetCaptureInfo, queue, words(), 0, 0, 0, 0, 0),
    "set_attribute": lambda api, queue: _call(api.StreamSetAttribute, queue, 8, attribute_value(0)),
    "get_attribute": lambda api, queue: _call(api.StreamGetAttribute, queue, 8, words()),
    "copy_attributes": lambda api, queue: _call(api.StreamCopyAttributes, queue, stream()),
    **{
        name: lambda api, queue, name=name: _call(api[f"Stream{name}"], queue, words())
        for name in ("Synchronize", "Query", "GetFlags", "GetPriority", "GetId", "GetDevice", "IsCapturing")
    },
}
ANYWHERE = {
    "synchronize": lambda api: api.DeviceSynchronize,
    "allocate": lambda api: _call(api.Malloc, words(), 16),
    "free": lambda api: _call(api.Free, made(api.Malloc, 16)),
    "free_null": lambda api: _call(api.Free, 0),
    "fill": lambda api: _call(api.Memset, buffer(), 0, 4),
    "copy": lambda api: _call(api.Memcpy, words(), buffer(), 4, 4),
    "create_stream": lambda api: _call(api.StreamCreateWithFlags, words(), 1),
    "destroy_stream": lambda api: _call(api.StreamDestroy, made(api.StreamCreateWithFlags, 1)),
    "create_event": lambda api: _call(api.EventCreateWithFlags, words(), 0),
    "destroy_event": lambda api: _call(api.EventDestroy, made(api.EventCreateWithFlags, 0)),
    "query_event": lambda api: _call(api.EventQuery, _recorded()),
    "query_new_event": lambda api: _call(api.EventQuery, event()),
    "wait_for_event": lambda api: _call(api.EventSynchronize, _recorded()),
    "elapsed_time": lambda api: _call(api.EventElapsedTime, np.zeros(1, FLOAT), _recorded(), _recorded()),
    "get_limit": lambda api: _call(api.DeviceGetLimit, words(), 0),
    "set_limit": lambda api: _call(api.DeviceSetLimit, 0, 1024),
    "set_cache": lambda api: _call(api.DeviceSetCacheConfig, 0),
    "set_function": lambda api: _call(api.FuncSetAttribute, kernel(api), 9, -1),
    "occupancy": lambda api: _call(api.OccupancyMaxActiveBlocksPerMultiprocessor, words(), kernel(api), 32, 0),
    "load_library": lambda api: _call(api.LibraryLoadData, words(), ptx(), 0, 0, 0, 0, 0, 0),
    "load_module": lambda api: _call(DRIVER.ModuleLoadData, words(), ptx()),
    "unload_module": lambda api: _call(DRIVER.ModuleUnload, made(DRIVER.ModuleLoadData, ptx())),
    "instantiate": lambda api: _call(api.GraphInstantiateWithFlags, words(), graph(), 0),
    "destroy_executable": lambda api: _call(api.GraphExecDestroy, made(api.GraphInstantiateWithFlags, graph(), 0)),
    "update": lambda api: _call(api.GraphExecUpdate, instantiated(api, owner := graph()), owner, words()),
    "clone": lambda api: _call(api.GraphClone, words(), graph()),
    "destroy_graph": lambda api: _call(api.GraphDestroy, made(api.GraphCreate, 0)),
    "add_node": lambda api: _call(api.GraphAddEmptyNode, words(), graph(), 0, 0),
    "unload_library": lambda api: _call(api.LibraryUnload, made(api.LibraryLoadData, ptx(), 0, 0, 0, 0, 0, 0)),
    "set_banks": lambda api: _call(api.DeviceSetSharedMemConfig, 0),
    "set_function_cache": lambda api: _call(api.FuncSetCacheConfig, kernel(api), 0),
    "set_flags": lambda api: _call(DRIVER.CtxSetFlags if api.is_driver else api.SetDeviceFlags, 0),
    "set_device": lambda api: _call(DRIVER.CtxSetCurrent, start()) if api.is_driver else _call(api.SetDevice, 0),
    "start_profiler": lambda api: api.ProfilerStart,
    "trim": lambda api: _call(api.DeviceGraphMemTrim, 0),
    "reset_cache": lambda api: api.CtxResetPersistingL2Cache,
    "record_context": lambda api: _call(DRIVER.CtxRecordEvent, start(), event()),
    "context_waits": lambda api: _call(DRIVER.CtxWaitEvent, start(), _recorded()),
}


def _during(api, queue, call, mode=0):
    must(api.DeviceSynchronize())
    result, status, owner = captured(api, queue, lambda: (call(), asked(api.StreamIsCapturing, queue, INT)), mode)
    must(api.DeviceSynchronize())
    return result, status or shape_of(api, owner)


@in_both("call target", call=IN_STREAM, target=["captured", "another", "legacy"])
def in_stream(api, call, target):
    queue = stream()
    return _during(api, queue, call(api, {"captured": queue, "another": stream(NON_BLOCKING), "legacy": 1}[target]))


@sweep(call=IN_STREAM)
def after_the_capture_failed(call):
    queue = stream()
    prepared = call(RUNTIME, queue)
    return _during(RUNTIME, queue, lambda: (RUNTIME.StreamQuery(queue), prepared()))


@in_both("call mode", call=ANYWHERE, mode={"global": 0, "relaxed": 2})
def anywhere(api, call, mode):
    return _during(api, stream(NON_BLOCKING), call(api), mode)


def _in_mode(api, mode, call):
    previous = np.array([mode], INT)
    must(api.SetDevice(0) or api.ThreadExchangeStreamCaptureMode(previous))
    try:
        return call()
    finally:
        api.ThreadExchangeStreamCaptureMode(previous)


@sweep("mode thread_mode same_thread", mode=MODES, thread_mode=MODES, same_thread=[True, False])
def modes(mode, thread_mode, same_thread):
    call = _call(_in_mode, RUNTIME, thread_mode, ANYWHERE["query_event"](RUNTIME))
    with ThreadPoolExecutor(1) as pool:
        return _during(RUNTIME, stream(), call if same_thread else lambda: pool.submit(call).result(), mode)


@in_both(mode=around(range(3)), queue={"own": None, "null": 0, "legacy": 1, "per_thread": 2})
def begin_and_end(api, mode, queue):
    queue = stream() if queue is None else queue
    return api.StreamBeginCapture(queue, mode), api.StreamEndCapture(queue, words())


@in_both()
def end_without_a_result(api):
    queue = stream()
    after_case.callback(api.StreamEndCapture, queue, words())
    return api.StreamBeginCapture(queue, 0), api.StreamEndCapture(queue, 0), asked(api.StreamIsCapturing, queue, INT)


@in_both(mode=around(range(3)))
def exchange_mode(api, mode):
    given = np.array([mode], INT)
    after_case.callback(api.ThreadExchangeStreamCaptureMode, np.zeros(1, INT))
    return api.ThreadExchangeStreamCaptureMode(given), given


@in_both(mode=around(range(3)), after=["own", "none", "foreign", "twice"], edge=[0, 0x010001])
def capture_to_graph(api, mode, after, edge):
    owner, queue, memory = graph(), stream(), buffer()
    own, foreign = (added(api, each, fill_node(api)) for each in (owner, graph()))
    listed = {"own": [own], "none": [], "foreign": [foreign], "twice": [own, own]}[after]
    status = api.StreamBeginCaptureToGraph(queue, owner, words(*listed), words(edge, edge), len(listed), mode)
    if status:
        return status
    filled, (status, result) = api.MemsetAsync(memory, 0, 4, queue), asked(api.StreamEndCapture, queue, WORD)
    return filled, status or (result == owner, shape_of(api, owner))


@in_both(
    "state asked_for",
    state=["active", "none", "failed"],
    asked_for={"all": "sigldc", "status": "s", "no_status": "igldc", "no_count": "sl", "only_edges": "sdc"},
)
def capture_info(api, state, asked_for):
    queue, memory = stream(), buffer()

    def ask():
        must(api.MemsetAsync(memory, 0, 4, queue))
        if state == "failed":
            api.StreamQuery(queue)
        given = [kind if key in asked_for else 0 for key, kind in zip("sigldc", [INT, *[WORD] * 5], strict=True)]
        status, *values = asked(api.StreamGetCaptureInfo, queue, *given)
        return status or [
            value if key in "sc" else value not in (0, 77) for key, value in zip(asked_for, values, strict=True)
        ]

    return ask() if state == "none" else captured(api, queue, ask)[0]


@in_both("flags after", flags=bits(2), after=["own", "none", "foreign", "twice"], capturing=[True, False])
def update_dependencies(api, flags, after, capturing):
    queue, memory, foreign, given = stream(), buffer(), added(api, graph(), fill_node(api)), fill_node(api)
    if not capturing:
        return api.StreamUpdateCaptureDependencies(queue, 0, 0, 0, flags)

    def body():
        must(api.MemsetAsync(memory, 0, 4, queue))
        own = added(api, asked(api.StreamGetCaptureInfo, queue, INT, 0, WORD, 0, 0, 0)[2], given)
        listed = {"own": [own], "none": [], "foreign": [foreign], "twice": [own, own]}[after]
        status = api.StreamUpdateCaptureDependencies(queue, words(*listed), 0, len(listed), flags)
        return status, api.MemsetAsync(memory, 0, 4, queue)

    statuses, status, owner = captured(api, queue, body)
    return statuses, status or shape_of(api, owner)


@in_both(
    call={
        "destroy": lambda api, owner: api.GraphDestroy(owner),
        "clone": lambda api, owner: api.GraphClone(words(), owner),
        "instantiate": lambda api, owner: api.GraphInstantiateWithFlags(words(), owner, 0),
        "as_child": lambda api, owner: api.GraphAddChildGraphNode(words(), graph(), 0, 0, owner),
        "nodes": lambda api, owner: asked(api.GraphGetNodes, owner, 0, WORD),
    }
)
def on_the_graph_being_captured(api, call):
    queue = stream()
    return captured(api, queue, lambda: call(api, asked(api.StreamGetCaptureInfo, queue, INT, 0, WORD, 0, 0, 0)[2]))[:2]


@in_both("call ended", call=["EventQuery", "EventSynchronize", "EventElapsedTime", "wait"], ended=[False, True])
def captured_event(api, call, ended):
    queue, other, point = stream(), stream(), event()
    given = {"EventElapsedTime": (words(), point, point), "wait": (other, point, 0)}.get(call, (point,))
    use = _call(api["StreamWaitEvent" if call == "wait" else call], *given)
    during, status, _ = captured(api, queue, lambda: (api.EventRecord(point, queue), ended or use()))
    return during, status, ended and use()


@sweep(flags=bits(1))
def older_calls_on_dependencies(flags):
    queue, memory = stream(), buffer()

    def body():
        must(DRIVER.MemsetAsync(memory, 0, 4, queue))
        updated = driver.cuStreamUpdateCaptureDependencies(queue, 0, 0, flags)
        short = asked(driver.cuStreamGetCaptureInfo, queue, INT, words())
        return updated, short, asked(driver.cuStreamGetCaptureInfo_v2, queue, INT, 0, 0, words(), WORD)

    return captured(DRIVER, queue, body)[:2]
