"""Graphs and stream capture."""

import vgpu.api.cuda.graphs.capture
import vgpu.api.cuda.graphs.executables
import vgpu.api.cuda.graphs.linear_copies
import vgpu.api.cuda.graphs.nodes
import vgpu.api.cuda.graphs.structure
from vgpu.api.cuda.graphs import abi as cuda_abi
from vgpu.api.cuda.graphs.handles import GraphHandle, NodeHandle
from vgpu.api.hip import abi
from vgpu.api.hip.library import borrow, hip, version_of
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref

hip.layouts |= {cuda_abi.KernelParameters: abi.KernelParameters, cuda_abi.FillParameters: abi.FillParameters}

_LINEAR = ("1D", "ToSymbol", "FromSymbol")
_WITH_PARAMETERS = ("Kernel", "Memcpy", "Memset", "Host")
_EVENTS = ("EventWait", "EventRecord")

borrow(
    """
    StreamBeginCapture StreamBeginCaptureToGraph StreamEndCapture StreamIsCapturing StreamGetCaptureInfo
    StreamGetCaptureInfo_v2 StreamUpdateCaptureDependencies ThreadExchangeStreamCaptureMode GraphCreate GraphDestroy
    GraphClone GraphNodeFindInClone GraphDestroyNode GraphGetNodes GraphGetRootNodes GraphGetEdges
    GraphNodeGetDependencies GraphNodeGetDependentNodes GraphAddDependencies GraphRemoveDependencies
    GraphDebugDotPrint UserObjectCreate UserObjectRetain UserObjectRelease GraphRetainUserObject
    GraphReleaseUserObject DeviceGraphMemTrim DeviceGetGraphMemAttribute DeviceSetGraphMemAttribute GraphInstantiate
    GraphInstantiateWithFlags GraphExecDestroy GraphLaunch GraphUpload GraphExecUpdate GraphNodeSetEnabled
    GraphNodeGetEnabled GraphAddNode GraphExecNodeSetParams GraphAddEmptyNode GraphAddChildGraphNode
    GraphChildGraphNodeGetGraph GraphExecChildGraphNodeSetParams GraphAddMemAllocNode GraphMemAllocNodeGetParams
    GraphAddMemFreeNode GraphMemFreeNodeGetParams GraphKernelNodeGetAttribute GraphKernelNodeSetAttribute
    GraphKernelNodeCopyAttributes
    """
)
for _kind in (*_WITH_PARAMETERS, *_EVENTS):
    _what = "Event" if _kind in _EVENTS else "Params"
    borrow(f"GraphAdd{_kind}Node Graph{_kind}NodeGet{_what} Graph{_kind}NodeSet{_what} GraphExec{_kind}NodeSet{_what}")
for _form in _LINEAR:
    borrow(f"GraphAddMemcpyNode{_form} GraphMemcpyNodeSetParams{_form} GraphExecMemcpyNodeSetParams{_form}")


@hip.entry
def hipGraphNodeGetType(thread: Thread, node: NodeHandle, kind: Out[Int]) -> None:
    """HIP 5.2 counted from 1."""
    kind.set(node.type + (version_of(thread) == 5))


@hip.entry
def hipGraphInstantiateWithParams(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, parameters: Ref[abi.InstantiateParameters]
) -> None:
    vgpu.api.cuda.graphs.executables.instantiate_with_parameters(thread, created, graph, parameters)  # type: ignore[arg-type]
