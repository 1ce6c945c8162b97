"""The driver's contexts, and what calls do without one."""

from sweep.areas._execution import (
    DO_NOTHING,
    DRIVER,
    INT,
    UINT,
    WORD,
    arguments,
    asked,
    driver,
    event,
    in_both,
    kernel,
    launch,
    ptx,
    report,
    seen_in,
    start,
    stream,
    words,
)
from sweep.calling import after_case, made, must, runtime
from sweep.cases import bits, sweep

FLAGS = [0, 1, 2, 3, 4, 7, 8, 16, 128, 256, 1 << 31]


def _created(call, *given):
    status, context = asked(DRIVER[call], WORD, *given)
    if not status:
        after_case.callback(DRIVER.CtxDestroy_v2, context)
    return status, asked(DRIVER.CtxGetFlags, UINT)


@sweep(flags=FLAGS, device=[0, -1, 1])
def create(flags, device):
    return _created("CtxCreate_v2", flags, device)


@sweep(count=[0, 1, -1])
def create_with_affinity(count):
    return _created("CtxCreate_v3", words(8 << 32), count, 0, 0)


@sweep(parameters={"null": lambda: 0, "empty": words, "affinity": lambda: words(words(8 << 32), 1)})
def create_with_parameters(parameters):
    return _created("CtxCreate_v4", parameters(), 0, 0)


@sweep(flags=[*bits(5), 128, 256])
def set_flags(flags):
    after_case.callback(DRIVER.CtxSetFlags, 0)
    return DRIVER.CtxSetFlags(flags), asked(DRIVER.CtxGetFlags, UINT)


@sweep(flags=FLAGS, device=[0, -1, 1])
def primary_flags(flags, device):
    after_case.callback(DRIVER.DevicePrimaryCtxSetFlags_v2, 0, 0)
    return DRIVER.DevicePrimaryCtxSetFlags_v2(device, flags), asked(DRIVER.DevicePrimaryCtxGetState, device, UINT, INT)


@sweep(device=[0, -1, 1])
def retain_and_release(device):
    status, context = asked(DRIVER.DevicePrimaryCtxRetain, WORD, device)
    return status, context == start(), DRIVER.DevicePrimaryCtxRelease_v2(device)


WITH_CONTEXT = {
    "GetApiVersion": lambda context: asked(driver.cuCtxGetApiVersion, context, UINT),
    "GetId": lambda context: asked(driver.cuCtxGetId, context, WORD)[0],
    "GetDevice": lambda context: asked(driver.cuCtxGetDevice_v2, INT, context),
    "Synchronize": lambda context: driver.cuCtxSynchronize_v2(context),
    "RecordEvent": lambda context: driver.cuCtxRecordEvent(context, event()),
    "WaitEvent": lambda context: driver.cuCtxWaitEvent(context, event()),
    "EnablePeerAccess": lambda context: driver.cuCtxEnablePeerAccess(context, 0),
    "EnablePeerAccessWithFlags": lambda context: driver.cuCtxEnablePeerAccess(context, 1),
    "DisablePeerAccess": lambda context: driver.cuCtxDisablePeerAccess(context),
    "Destroy": lambda context: driver.cuCtxDestroy_v2(context),
    "Push": lambda context: driver.cuCtxPushCurrent_v2(context) or driver.cuCtxPopCurrent_v2(0),
}


@sweep("call given", call=WITH_CONTEXT, given=["primary", "null"])
def with_context(call, given):
    return call(start() * (given == "primary"))


WITHOUT_CONTEXT = {
    **{
        name: lambda name=name: driver[name](words(), 0, 0)
        for name in [
            "cuCtxGetDevice",
            "cuCtxGetFlags",
            "cuCtxGetLimit",
            "cuCtxGetCacheConfig",
            "cuCtxGetSharedMemConfig",
            "cuCtxGetCurrent",
            "cuCtxGetStreamPriorityRange",
            "cuCtxSynchronize",
            "cuCtxPopCurrent_v2",
            "cuStreamCreate",
            "cuEventCreate",
            "cuGraphCreate",
            "cuModuleGetLoadingMode",
            "cuDeviceGetCount",
            "cuDeviceGet",
            "cuCtxResetPersistingL2Cache",
            "cuProfilerStart",
            "cuProfilerStop",
            "cuThreadExchangeStreamCaptureMode",
            "cuDriverGetVersion",
        ]
    },
    **{
        name: lambda name=name: driver[name](0, words())
        for name in [
            "cuStreamQuery",
            "cuStreamSynchronize",
            "cuStreamGetFlags",
            "cuStreamGetPriority",
            "cuStreamGetCtx",
            "cuStreamIsCapturing",
            "cuCtxGetApiVersion",
            "cuCtxGetId",
            "cuCtxSetFlags",
            "cuCtxSetCacheConfig",
            "cuCtxSetCurrent",
            "cuDeviceGraphMemTrim",
        ]
    },
    "cuModuleLoadData": lambda: driver.cuModuleLoadData(words(), ptx()),
    "cuLibraryLoadData": lambda: driver.cuLibraryLoadData(words(), ptx(), 0, 0, 0, 0, 0, 0),
    "cuLinkCreate": lambda: driver.cuLinkCreate_v2(0, 0, 0, words()),
}


def _leave_context():
    after_case.callback(driver.cuCtxSetCurrent, start())
    must(driver.cuCtxSetCurrent(0))


@sweep(call=WITHOUT_CONTEXT)
def without_context(call):
    _leave_context()
    return call()


@sweep(alone=True)
def before_initialising():
    return [call() for call in WITHOUT_CONTEXT.values()]


def _owned():
    memory = report()
    return {"stream": stream(), "event": event(), "kernel": kernel(DRIVER), "arguments": arguments(memory)}


USES = {
    "query_stream": lambda of: driver.cuStreamQuery(of["stream"]),
    "record": lambda of: driver.cuEventRecord(of["event"], of["stream"]),
    "record_in_null_stream": lambda of: driver.cuEventRecord(of["event"], 0),
    "wait_in_null_stream": lambda of: driver.cuStreamWaitEvent(0, of["event"], 0),
    "wait_for_event": lambda of: driver.cuEventSynchronize(of["event"]),
    "host_function": lambda of: driver.cuLaunchHostFunc(of["stream"], DO_NOTHING, 0),
    "attribute": lambda of: asked(driver.cuFuncGetAttribute, INT, 0, of["kernel"]),
    "occupancy": lambda of: asked(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor, INT, of["kernel"], 64, 0),
    "set_attribute": lambda of: driver.cuFuncSetAttribute(of["kernel"], 9, -1),
    "best_block": lambda of: asked(driver.cuOccupancyMaxPotentialBlockSize, INT, INT, of["kernel"], 0, 0, 0),
    "shared_to_spare": lambda of: asked(driver.cuOccupancyAvailableDynamicSMemPerBlock, WORD, of["kernel"], 1, 32),
    "launch": lambda of: launch(DRIVER, of["kernel"], of["arguments"], queue=of["stream"]),
    "launch_in_null_stream": lambda of: launch(DRIVER, of["kernel"], of["arguments"]),
}


@sweep(use=USES)
def objects_without_context(use):
    owned = _owned()
    _leave_context()
    return use(owned)


@sweep()
def objects_in_another_context():
    owned = _owned()
    made(DRIVER.CtxCreate_v2, 0, 0, destroy=DRIVER.CtxDestroy_v2)
    return [use(owned) for use in USES.values()]


@sweep()
def stack_of_contexts():
    other = made(DRIVER.CtxCreate_v2, 0, 0, destroy=DRIVER.CtxDestroy_v2)
    after_case.callback(driver.cuCtxSetCurrent, start())
    names = {0: "none", start(): "primary", other: "other"}
    steps = [
        *(("PushCurrent_v2", other), ("SetCurrent", start()), ("PopCurrent_v2", 0), ("SetCurrent", 0)),
        *(("PopCurrent_v2", 0), ("PopCurrent_v2", 0)),
    ]
    return [(DRIVER[f"Ctx{call}"](given), names[asked(DRIVER.CtxGetCurrent, WORD)[1]]) for call, given in steps]


@sweep(alone=True, reset=["cudaDeviceReset", "cuDevicePrimaryCtxReset_v2"])
def reset_forgets_settings(reset):
    must(DRIVER.CtxSetLimit(0, 4096) or DRIVER.CtxSetCacheConfig(2) or runtime.cudaSetDeviceFlags(4))
    status = (runtime if reset.startswith("cuda") else driver)[reset](0)
    state = asked(driver.cuDevicePrimaryCtxGetState, 0, UINT, INT)
    return status, state, asked(runtime.cudaDeviceGetLimit, WORD, 0), asked(runtime.cudaDeviceGetCacheConfig, INT)


@sweep()
def context_waits_for_event():
    memory, first, second, done = report(), stream(1), stream(1), event()
    must(launch(DRIVER, kernel(DRIVER), arguments(memory), queue=first) or DRIVER.EventRecord(done, first))
    status = DRIVER.CtxWaitEvent(start(), done)
    return status, DRIVER.StreamSynchronize(second), seen_in(memory)[0]


AFTER_FAULT = {
    **dict.fromkeys(["DeviceSynchronize", "CtxResetPersistingL2Cache", "ProfilerStart"], lambda of: ()),
    **dict.fromkeys(["GetDeviceCount", "DriverGetVersion", "DeviceGetCacheConfig"], lambda of: (words(),)),
    **dict.fromkeys(["StreamCreateWithFlags", "EventCreateWithFlags", "GraphCreate"], lambda of: (words(), 0)),
    **dict.fromkeys(["DeviceGetLimit", "DeviceGetStreamPriorityRange"], lambda of: (words(), 0)),
    "DeviceGetAttribute": lambda of: (words(), 1, 0),
    "DeviceSetLimit": lambda of: (0, 1024),
    "ThreadExchangeStreamCaptureMode": lambda of: (words(),),
    **{
        f"Stream{name}": lambda of: (of["stream"], words())
        for name in ("Query", "Synchronize", "GetFlags", "GetPriority", "GetId", "IsCapturing")
    },
    **dict.fromkeys(["EventQuery", "EventSynchronize", "EventRecord"], lambda of: (of["event"], 0)),
    "StreamWaitEvent": lambda of: (of["stream"], of["event"], 0),
    "LaunchHostFunc": lambda of: (of["stream"], DO_NOTHING, 0),
    "FuncSetAttribute": lambda of: (of["kernel"], 9, -1),
    "OccupancyMaxActiveBlocksPerMultiprocessor": lambda of: (words(), of["kernel"], 32, 0),
    "LibraryLoadData": lambda of: (words(), ptx(), 0, 0, 0, 0, 0, 0),
    "GraphGetNodes": lambda of: (of["graph"], 0, words()),
    "GraphAddEmptyNode": lambda of: (words(), of["graph"], 0, 0),
    "GraphClone": lambda of: (words(), of["graph"]),
    "GraphInstantiateWithFlags": lambda of: (words(), of["graph"], 0),
    "GraphLaunch": lambda of: (of["executable"], 0),
    "GraphExecDestroy": lambda of: (of["executable"],),
    "GraphDestroy": lambda of: (of["graph"],),
    "EventDestroy": lambda of: (of["event"],),
    "StreamDestroy": lambda of: (of["stream"],),
}


@in_both(alone=True)
def after_a_fault(api):
    owner = made(api.GraphCreate, 0)
    owned = {"stream": made(api.StreamCreateWithFlags, 0), "event": made(api.EventCreateWithFlags, 0), "graph": owner}
    owned |= {"kernel": kernel(api), "executable": made(api.GraphInstantiateWithFlags, owner, 0)}
    must(launch(api, kernel(api), words(words(0), words(1))))
    return [f"{name} {api[name](*given(owned))}" for name, given in AFTER_FAULT.items()]
