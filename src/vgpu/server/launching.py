"""What the launch calls of every API share."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId, Shape, require_cluster, validate
from vgpu.server.protocol import MAX_PAYLOAD, PERMIT_SLOTS

if TYPE_CHECKING:
    from vgpu.device.work.modules import Function
    from vgpu.device.work.streams import Stream
    from vgpu.server.thread import Thread

_PARAMETER = struct.Struct("<HH")


def read_parameters(thread: Thread, function: Function, arguments: int) -> bytes:
    """Packs the values that a `void **` points at."""
    layout = function.signature.parameters
    pointers = struct.unpack(f"<{len(layout)}Q", thread.client.read(arguments, 8 * len(layout)))
    pieces = [(offset, pointer, size) for (offset, size), pointer in zip(layout, pointers, strict=True)]
    return thread.client.gather(function.signature.parameter_bytes, pieces)


def attributes_of_stream(stream: Stream) -> dict[int, bytes]:
    """Its kernels inherit them."""
    return {**stream.attributes, LaunchAttributeId.PRIORITY: struct.pack("i", stream.priority)}


def launch(
    thread: Thread,
    function: Function,
    stream: Stream,
    shape: Shape,
    arguments: int | bytes,
    bad_shape: Status = Status.INVALID_VALUE,
) -> None:
    """`arguments` is a `void **`, or the packed parameters.

    With a `void **`, an entry point that has a `KernelArguments` parameter grants a permit: the shim then repeats
    calls with the same other parameters without waiting. So those must hold the whole shape, not point to it.
    """
    epoch = thread.client.epoch
    context = function.module.context
    require(stream.context is context, "the stream belongs to another GPU or context", Status.INVALID_HANDLE)
    stream.check_capture()
    if stream.attributes or stream.priority:
        shape = shape._replace(attributes={**attributes_of_stream(stream), **(shape.attributes or {})})
    try:
        valid = validate(function, shape, bad_shape)
        require_cluster(function, valid)
    except DeviceError as error:
        if stream.capture:
            stream.capture.refuse(str(error), error.status)
        raise
    parameters = arguments if isinstance(arguments, bytes) else read_parameters(thread, function, arguments)
    work = KernelWork(thread.site, function, valid, parameters, shape._replace(cluster=valid.cluster))
    stream.wait_for_room()
    stream.submit(work)
    if context.system.launches_block and not stream.capture:
        stream.synchronize(work.site)
    elif thread.binding.takes_permits and not isinstance(arguments, bytes):
        _grant_permit(thread, stream, work, epoch)


def _grant_permit(thread: Thread, stream: Stream, work: KernelWork, epoch: int) -> None:
    signature = work.function.signature
    watched = thread.client.traces_all_calls or thread.session.api_hooks
    if watched or any(other.capture for other in stream.context.streams):
        return
    if len(signature.parameters) * _PARAMETER.size <= MAX_PAYLOAD and signature.parameter_bytes < 1 << 16:
        thread.session.permits[thread.number * PERMIT_SLOTS + thread.permit_slot] = stream, work
        thread.client.allow_permits()
        layout = b"".join(_PARAMETER.pack(*parameter) for parameter in signature.parameters)
        thread.permit = (epoch, signature.parameter_bytes, layout)
