"""Graphs and stream capture."""

from vgpu.api.cuda.graphs import abi as cuda_abi
from vgpu.api.cuda.graphs import capture, executables, kernel_nodes, linear_copies, nodes, structure
from vgpu.api.cuda.graphs.handles import GraphHandle, NodeHandle
from vgpu.api.cuda.runtime import runtime
from vgpu.api.hip import abi
from vgpu.api.hip.library import hip, version_of
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref

hip.layouts |= {cuda_abi.KernelParameters: abi.KernelParameters, cuda_abi.FillParameters: abi.FillParameters}

_NODE_KINDS = {  # and what their calls get and set
    **dict.fromkeys(("Kernel", "Memcpy", "Memset", "Host"), "Params"),
    **dict.fromkeys(("EventWait", "EventRecord"), "Event"),
}

hip.share(capture.begin_capture, "hipStreamBeginCapture")
hip.share(capture.begin_capture_to_graph, "hipStreamBeginCaptureToGraph")
hip.share(capture.end_capture, "hipStreamEndCapture")
hip.share(capture.is_capturing, "hipStreamIsCapturing")
hip.share(capture.capture_serial, "hipStreamGetCaptureInfo")
hip.share(capture.capture_info_without_edges, "hipStreamGetCaptureInfo_v2")
hip.share(capture.update_plain_dependencies, "hipStreamUpdateCaptureDependencies")
hip.share(capture.exchange_mode, "hipThreadExchangeStreamCaptureMode")
hip.share(structure.create, "hipGraphCreate")
hip.share(structure.destroy, "hipGraphDestroy")
hip.share(structure.clone, "hipGraphClone")
hip.share(structure.find_in_clone, "hipGraphNodeFindInClone")
hip.share(structure.destroy_node, "hipGraphDestroyNode")
hip.share(structure.all_nodes, "hipGraphGetNodes")
hip.share(structure.root_nodes, "hipGraphGetRootNodes")
hip.share(structure.plain_edges, "hipGraphGetEdges")
hip.share(runtime.function_of("cudaGraphNodeGetDependencies", version=11), "hipGraphNodeGetDependencies")
hip.share(runtime.function_of("cudaGraphNodeGetDependentNodes", version=11), "hipGraphNodeGetDependentNodes")
hip.share(runtime.function_of("cudaGraphAddDependencies", version=11), "hipGraphAddDependencies")
hip.share(runtime.function_of("cudaGraphRemoveDependencies", version=11), "hipGraphRemoveDependencies")
hip.share(structure.print_dot, "hipGraphDebugDotPrint")
hip.share(structure.create_user_object, "hipUserObjectCreate")
hip.share(structure.retain_user_object, "hipUserObjectRetain")
hip.share(structure.release_user_object, "hipUserObjectRelease")
hip.share(structure.graph_retain, "hipGraphRetainUserObject")
hip.share(structure.graph_release, "hipGraphReleaseUserObject")
hip.share(structure.trim_memory, "hipDeviceGraphMemTrim")
hip.share(structure.memory_attribute, "hipDeviceGetGraphMemAttribute")
hip.share(structure.reset_memory_attribute, "hipDeviceSetGraphMemAttribute")
hip.share(executables.instantiate_with_log, "hipGraphInstantiate")
hip.share(executables.instantiate, "hipGraphInstantiateWithFlags")
hip.share(executables.destroy, "hipGraphExecDestroy")
hip.share(executables.flags_of, "hipGraphExecGetFlags")
hip.share(executables.launch, "hipGraphLaunch")
hip.share(executables.upload, "hipGraphUpload")
hip.share(executables.update_with_two_results, "hipGraphExecUpdate")
hip.share(executables.set_enabled, "hipGraphNodeSetEnabled")
hip.share(executables.is_enabled, "hipGraphNodeGetEnabled")
hip.share(nodes.add_any_plainly, "hipGraphAddNode")
hip.share(nodes.set_any, "hipGraphNodeSetParams")
hip.share(nodes.set_any_in_executable, "hipGraphExecNodeSetParams")
hip.share(nodes.add_empty, "hipGraphAddEmptyNode")
hip.share(runtime.function_of("cudaGraphAddChildGraphNode"), "hipGraphAddChildGraphNode")
hip.share(runtime.function_of("cudaGraphChildGraphNodeGetGraph"), "hipGraphChildGraphNodeGetGraph")
hip.share(runtime.function_of("cudaGraphExecChildGraphNodeSetParams"), "hipGraphExecChildGraphNodeSetParams")
hip.share(runtime.function_of("cudaGraphAddMemAllocNode"), "hipGraphAddMemAllocNode")
hip.share(runtime.function_of("cudaGraphMemAllocNodeGetParams"), "hipGraphMemAllocNodeGetParams")
hip.share(runtime.function_of("cudaGraphAddMemFreeNode"), "hipGraphAddMemFreeNode")
hip.share(runtime.function_of("cudaGraphMemFreeNodeGetParams"), "hipGraphMemFreeNodeGetParams")
hip.share(kernel_nodes.get_attribute, "hipGraphKernelNodeGetAttribute")
hip.share(kernel_nodes.set_attribute, "hipGraphKernelNodeSetAttribute")
hip.share(kernel_nodes.copy_attributes, "hipGraphKernelNodeCopyAttributes")
hip.share(linear_copies.cudaGraphAddMemcpyNode1D, "hipGraphAddMemcpyNode1D")
hip.share(linear_copies.cudaGraphMemcpyNodeSetParams1D, "hipGraphMemcpyNodeSetParams1D")
hip.share(linear_copies.cudaGraphExecMemcpyNodeSetParams1D, "hipGraphExecMemcpyNodeSetParams1D")

# These are made by a function for each kind of node, so they are found by name.
for _kind, _what in _NODE_KINDS.items():
    for _call in (f"Add{_kind}Node", f"{_kind}NodeGet{_what}", f"{_kind}NodeSet{_what}", f"Exec{_kind}NodeSet{_what}"):
        hip.share(runtime.function_of(f"cudaGraph{_call}"), f"hipGraph{_call}")
for _form in ("ToSymbol", "FromSymbol"):
    for _call in ("AddMemcpyNode", "MemcpyNodeSetParams", "ExecMemcpyNodeSetParams"):
        hip.share(runtime.function_of(f"cudaGraph{_call}{_form}"), f"hipGraph{_call}{_form}")


@hip.entry
def hipGraphNodeGetType(thread: Thread, node: NodeHandle, kind: Out[Int]) -> None:
    """HIP 5.2 counted from 1."""
    kind.set(node.type + (version_of(thread) == 5))


@hip.entry
def hipGraphInstantiateWithParams(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, parameters: Ref[abi.InstantiateParameters]
) -> None:
    executables.instantiate_with_parameters(thread, created, graph, parameters)  # type: ignore[arg-type]
