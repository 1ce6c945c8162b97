"""The entry points of the graph API."""

from __future__ import annotations

from typing import Annotated

from vgpu.device.status import LibraryError, require
from vgpu.libraries.dnn.graph.attributes import CHARACTER, DESCRIPTOR
from vgpu.libraries.dnn.graph.descriptors import WRONG_ELEMENTS, Described, Descriptor, Given, kinds
from vgpu.libraries.dnn.graph.plans import Plan, VariantPack
from vgpu.libraries.dnn.graph.serialization import deserialized
from vgpu.libraries.dnn.library import Handle, cudnn
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Long, Out, Pointer, Ref, handle

_LACKING_KINDS = {
    14: "GEN_STATS",
    20: "BN_FINALIZE_STATISTICS",
    23: "BN_BWD_WEIGHTS",
    28: "SIGNAL",
    36: "BLOCK_SCALE_QUANTIZE",
    37: "BLOCK_SCALE_DEQUANTIZE",
    39: "EXPAND_BAND_MATRIX",
    40: "CONTRACT_BAND_MATRIX",
    42: "MOE_GROUPED_MATMUL",
    43: "SDPA_BWD",
    44: "DIAGONAL_BAND_MASK",
    45: "SOFTMAX",
}
_LACKING_ATTRIBUTES = {
    403: "EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS",
    404: "EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS",
    804: "OPERATIONGRAPH_IS_SAME_TOPOLOGY",
    1002: "VARIANT_PACK_INTERMEDIATES",
    1010: "VARIANT_PACK_OVERRIDE_UNIQUE_IDS",
    1011: "VARIANT_PACK_OVERRIDE_SHAPES",
    1012: "VARIANT_PACK_OVERRIDE_STRIDES",
    1308: "ENGINE_DISABLE_CLUSTER_COOPERATIVE",
    1524: "OPERATION_MATMUL_IRREGULARLY_STRIDED_BATCH_COUNT",
    2401: "KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED",
    2806: "OPERATION_SDPA_FWD_BLOCK_MASK_DESC",
}
_NAMES = [each.number for kind in kinds.values() for each in kind.attributes.values()]
_NAMES += [number for kind in kinds.values() for number in kind.answers]
_PLAN_AS_TEXT = 405
_NULL_POINTER, _NO_SUCH_KIND = 2002, 4003
_MOST_ELEMENTS = 1 << 28

_descriptors: Handles[Descriptor] = Handles("backend descriptor")
DescriptorHandle = Annotated[Descriptor, handle(_descriptors.find)]
Kind = Annotated[type[Described], Choice("kind of descriptor", kinds, _LACKING_KINDS, _NO_SUCH_KIND)]
Name = Annotated[int, Choice("attribute", numbers(_NAMES), _LACKING_ATTRIBUTES)]
ElementType = Annotated[int, Choice("type of attribute", numbers(range(32)))]


def _listed(thread: Thread, address: int, count: int) -> list[Descriptor]:
    data = thread.client.read(address, count * DESCRIPTOR.size)
    return [_descriptors.find(thread, value) for value in memoryview(data).cast("Q")]


@cudnn.entry
def cudnnBackendCreateDescriptor(thread: Thread, kind: Kind, made: Out[Pointer]) -> None:
    made.set(_descriptors.add(thread, Descriptor(kind)))


@cudnn.entry
def cudnnBackendDestroyDescriptor(thread: Thread, value: Pointer) -> None:
    if not value:
        raise LibraryError(_NULL_POINTER, "the descriptor is null")
    _descriptors.remove(thread, value)


@cudnn.entry
def cudnnBackendFinalize(thread: Thread, descriptor: DescriptorHandle) -> None:
    descriptor.finalize(thread)


@cudnn.entry
def cudnnBackendSetAttribute(
    thread: Thread, descriptor: DescriptorHandle, name: Name, element_type: ElementType, count: Long, elements: Pointer
) -> None:
    require(elements and 0 <= count < _MOST_ELEMENTS, "the elements' pointer is null, or their count is out of range")
    if (descriptor.kind, name, element_type) == (Plan, _PLAN_AS_TEXT, CHARACTER.number):
        configuration = deserialized(thread, thread.client.read(elements, count))
        descriptor.set(thread, Plan.attributes["configuration"].number, Given(DESCRIPTOR, [configuration]))
        return
    element = descriptor.element_for(name, element_type, count)
    if element is DESCRIPTOR:
        descriptor.set(thread, name, Given(element, _listed(thread, elements, count)))
    else:
        descriptor.set(thread, name, Given(element, thread.client.read(elements, count * element.size)))


@cudnn.entry
def cudnnBackendGetAttribute(
    thread: Thread, descriptor: DescriptorHandle, name: Name, element_type: ElementType, room: Long, count: Ref[Long],
    elements: Pointer,
) -> None:  # fmt: skip
    """With no pointer, it tells how many elements there are."""
    element, content = descriptor.get(thread, name, room)
    if element.number != element_type:
        raise LibraryError(WRONG_ELEMENTS, f"the attribute {name} has elements of type {element.number}")
    available = len(content) // element.size if isinstance(content, bytes) else len(content)
    if not elements:
        count.set_if_given(available)
        return
    taken = max(min(room, available), 0)
    if isinstance(content, bytes):
        thread.client.write(elements, content[: taken * element.size])
    else:
        for target, source in zip(_listed(thread, elements, taken), content, strict=False):
            target.become(source)
    count.set_if_given(taken)


@cudnn.entry
def cudnnBackendExecute(thread: Thread, settings: Handle, plan: DescriptorHandle, pack: DescriptorHandle) -> None:
    plan.made(Plan).execute(thread, settings, pack.made(VariantPack))
