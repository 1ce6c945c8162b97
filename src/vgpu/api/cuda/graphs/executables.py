"""Instantiating graphs, and updating and launching the result."""

from typing import Annotated

from vgpu.api.cuda.capturing import UncapturedStream, guard_unsafe_call
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.graphs.abi import InstantiateParameters, UpdateResult
from vgpu.api.cuda.graphs.handles import ExecutableHandle, GraphHandle, NodeHandle, executables, node_handle
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.executable import Executable, Option
from vgpu.device.graphs.graph import Graph, InstantiationError, Node, NodeType, Outcome
from vgpu.device.graphs.plan import Step
from vgpu.device.graphs.updates import UpdateError
from vgpu.device.status import require
from vgpu.server.accepted import Flags
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, UInt, ULong

OPTIONS = Flags("instantiation flags", {each.value: str(each.name) for each in Option}, wide=True)
Options = Annotated[int, OPTIONS]


def _instantiate(thread: Thread, graph: Graph, options: Option) -> int:
    thread.context.check()
    guard_unsafe_call(thread)
    require(Option.AUTO_FREE | Option.DEVICE_LAUNCH not in options, "a launch from a kernel cannot free memory")
    return executables.add(thread, Executable(graph, options, thread.on_nvidia))


@runtime.entry("cudaGraphInstantiate", versions=(12, 13))
@runtime.entry("cudaGraphInstantiateWithFlags")
def instantiate(thread: Thread, created: Out[Pointer], graph: GraphHandle, flags: Options) -> None:
    require(not flags & Option.UPLOAD, "an upload needs a stream")
    created.set(_instantiate(thread, graph, Option(flags)))


@runtime.entry("cudaGraphInstantiate", versions=(11,))
def instantiate_with_log(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, culprit: Ref[Pointer], log: Pointer, log_size: Size
) -> None:
    culprit.set_if_given(0)
    if log and log_size:
        thread.client.write(log, b"\0")
    instantiate(thread, created, graph, 0)


@runtime.entry("cudaGraphInstantiateWithParams")
def instantiate_with_parameters(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, parameters: Ref[InstantiateParameters]
) -> None:
    given = parameters.get()
    given.errNode_out, given.result_out = 0, Outcome.ERROR
    try:
        created.set(_instantiate(thread, graph, Option(OPTIONS(thread, given.flags))))
        given.result_out = Outcome.SUCCESS
    except InstantiationError as error:
        given.errNode_out, given.result_out = node_handle(thread, error.node), error.outcome
        raise
    finally:
        parameters.set(given)


@runtime.entry("cudaGraphExecGetFlags")
def flags_of(thread: Thread, executable: ExecutableHandle, flags: Out[ULong]) -> None:
    flags.set(executable.options & (Option.AUTO_FREE | Option.DEVICE_LAUNCH))


@runtime.entry("cudaGraphExecDestroy")
def destroy(thread: Thread, handle: Pointer) -> None:
    executables.find(thread, handle)
    guard_unsafe_call(thread)
    executables.remove(thread, handle).destroy()


@runtime.entry("cudaGraphLaunch", traced=True)
def launch(thread: Thread, executable: ExecutableHandle, stream: StreamHandle) -> None:
    executable.launch(stream, thread.site)


@runtime.entry("cudaGraphUpload")
def upload(thread: Thread, _executable: ExecutableHandle, _stream: UncapturedStream) -> None:
    """An executable is ready to launch as it is."""


@runtime.entry("cudaGraphExecUpdate", versions=(12, 13))
def update(thread: Thread, executable: ExecutableHandle, graph: GraphHandle, result: Ref[UpdateResult]) -> None:
    result.set_if_given(UpdateResult())
    try:
        executable.update(graph)
    except UpdateError as error:
        result.set_if_given(
            UpdateResult(
                result=error.mismatch,
                errorNode=node_handle(thread, error.node),
                errorFromNode=node_handle(thread, error.dependency),
            )
        )
        raise


@runtime.entry("cudaGraphExecUpdate", versions=(11,))
def update_with_two_results(
    thread: Thread, executable: ExecutableHandle, graph: GraphHandle, culprit: Out[Pointer], mismatch: Out[Int]
) -> None:
    culprit.set(0)
    mismatch.set(0)
    try:
        executable.update(graph)
    except UpdateError as error:
        culprit.set(node_handle(thread, error.node))
        mismatch.set(error.mismatch)
        raise


def _switchable(executable: Executable, node: Node) -> Step:
    require(node.type in (NodeType.KERNEL, NodeType.COPY, NodeType.FILL), "such a node cannot be disabled")
    return executable.step(node)


@runtime.entry("cudaGraphNodeSetEnabled")
def set_enabled(thread: Thread, executable: ExecutableHandle, node: NodeHandle, enabled: UInt) -> None:
    _switchable(executable, node).enabled = bool(enabled)


@runtime.entry("cudaGraphNodeGetEnabled")
def is_enabled(thread: Thread, executable: ExecutableHandle, node: NodeHandle, enabled: Out[UInt]) -> None:
    enabled.set(_switchable(executable, node).enabled)


driver.share(instantiate, "cuGraphInstantiateWithFlags")
driver.share(instantiate_with_log, "cuGraphInstantiate", "cuGraphInstantiate_v2")
driver.share(instantiate_with_parameters, "cuGraphInstantiateWithParams")
driver.share(flags_of, "cuGraphExecGetFlags")
driver.share(destroy, "cuGraphExecDestroy")
driver.share(launch, "cuGraphLaunch")
driver.share(upload, "cuGraphUpload")
driver.share(update, "cuGraphExecUpdate_v2")
driver.share(update_with_two_results, "cuGraphExecUpdate")
driver.share(set_enabled, "cuGraphNodeSetEnabled")
driver.share(is_enabled, "cuGraphNodeGetEnabled")
