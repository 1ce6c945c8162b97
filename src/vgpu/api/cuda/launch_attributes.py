"""Launch attributes: which a launch, a stream and a kernel node can hold, and the values that each may have.

Values are kept as their bytes. Most only tune the hardware's scheduling, so they are checked and can be read back.
"""

import ctypes
import struct
from collections.abc import Callable
from typing import Annotated, NamedTuple

from vgpu.api.cuda.abi import AccessPolicyWindow
from vgpu.api.cuda.choices import CLUSTER_POLICY
from vgpu.api.cuda.devices import HIGHEST_PRIORITY, LOWEST_PRIORITY
from vgpu.api.cuda.events import EXTERNAL
from vgpu.device.status import Status, require
from vgpu.device.work.kernels import LaunchAttributeId as Id
from vgpu.device.work.kernels import Shape
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import events
from vgpu.server.thread import Thread

Check = Callable[[Thread, bytes], bytes | None]  # it may give another value to keep
DOMAIN_COUNT = 126  # the device attribute
SPREAD = 1  # the policy for clusters that a launch gets when it asks for the default
_MISS = Choice("property of a miss", {0: "normal", 1: "streaming"})


class Attribute(NamedTuple):
    number: Id
    default: bytes
    check: Check | None = None

    def accept(self, thread: Thread, given: bytes) -> bytes:
        value = given[: len(self.default)]
        return (self.check and self.check(thread, value)) or value

    def read(self, thread: Thread, address: int) -> bytes:
        return self.accept(thread, thread.client.read(address, len(self.default)))


def _one_of(choice: Choice[int]) -> Check:
    return lambda thread, value: struct.pack("i", choice(thread, *struct.unpack("i", value)))


def clamped_priority(priority: int) -> int:
    return max(HIGHEST_PRIORITY, min(priority, LOWEST_PRIORITY))


def _clamp(thread: Thread, value: bytes) -> bytes:
    return struct.pack("i", clamped_priority(*struct.unpack("i", value))) if thread.on_nvidia else value


def _resolve_policy(thread: Thread, value: bytes) -> bytes:
    return struct.pack("i", CLUSTER_POLICY(thread, *struct.unpack("i", value)) or SPREAD)


def _check_sides(thread: Thread, value: bytes) -> None:
    sides = struct.unpack("3I", value)
    require(all(sides) or not any(sides), f"only some sides of the cluster {sides} are 0", Status.INVALID_CLUSTER_SIZE)


def _check_window(thread: Thread, value: bytes) -> None:
    window = AccessPolicyWindow.from_buffer_copy(value)
    largest = thread.system.profile.access_policy_window_bytes
    require(window.num_bytes <= largest, f"this GPU's largest window is {largest} bytes")
    require(not (window.hitRatio < 0 or window.hitRatio > 1), "the hit ratio must be from 0 to 1")
    _MISS(thread, window.missProp)


def _check_domains(thread: Thread, value: bytes) -> None:
    count = thread.gpu.cuda_attributes[DOMAIN_COUNT]
    require(max(value) < count, f"this GPU has {count} memory domains")


def _check_event(thread: Thread, value: bytes) -> None:
    handle, flags = struct.unpack_from("<QI", value)
    EXTERNAL(thread, flags)
    event = events.find(thread, handle)
    require(not (event.timed or event.interprocess), "the event must not be timed or shared", Status.NOT_SUPPORTED)


def _check_completion_event(thread: Thread, value: bytes) -> None:
    _check_event(thread, value)
    blocking = events.find(thread, *struct.unpack_from("<Q", value)).blocking
    require(not blocking, "the event must not be a blocking one", Status.NOT_SUPPORTED)


def refuse_updatable(thread: Thread, value: bytes) -> None:
    if any(value[:4]):
        raise Unsupported("kernel nodes that the device updates are not supported.")


_ZERO, _UNSET = struct.pack("i", 0), struct.pack("i", -1)
PRIORITY = Attribute(Id.PRIORITY, _ZERO, _clamp)
_EVERYWHERE = (
    Attribute(Id.ACCESS_POLICY_WINDOW, bytes(ctypes.sizeof(AccessPolicyWindow)), _check_window),
    PRIORITY,
    Attribute(Id.MEM_SYNC_DOMAIN_MAP, bytes([0, 1]), _check_domains),
    Attribute(Id.MEM_SYNC_DOMAIN, _ZERO, _one_of(Choice("memory domain", numbers(range(2))))),
)
_OF_STREAMS = (Attribute(Id.SYNCHRONIZATION_POLICY, _UNSET, _one_of(Choice("way to wait", numbers(range(1, 5))))),)
_NVLINK = Attribute(Id.NVLINK_UTIL_CENTRIC_SCHEDULING, _ZERO, _one_of(Choice("setting", numbers(range(2)))))
_OF_KERNELS = (
    Attribute(Id.COOPERATIVE, _ZERO),
    Attribute(Id.CLUSTER_DIMENSION, bytes(12), _check_sides),
    Attribute(Id.PREFERRED_SHARED_MEMORY_CARVEOUT, _ZERO, _one_of(Choice("percentage", numbers(range(101))))),
)
_OF_NODES = (
    Attribute(Id.CLUSTER_SCHEDULING_POLICY_PREFERENCE, _ZERO),
    Attribute(Id.DEVICE_UPDATABLE_KERNEL_NODE, bytes(16), refuse_updatable),
)
_OF_LAUNCHES = (
    Attribute(Id.IGNORE, b""),
    Attribute(Id.CLUSTER_SCHEDULING_POLICY_PREFERENCE, _ZERO, _resolve_policy),
    Attribute(Id.PROGRAMMATIC_STREAM_SERIALIZATION, _ZERO),
    Attribute(Id.PROGRAMMATIC_EVENT, bytes(16), _check_event),
    Attribute(Id.PREFERRED_CLUSTER_DIMENSION, bytes(12), _check_sides),
    Attribute(Id.LAUNCH_COMPLETION_EVENT, bytes(12), _check_completion_event),
    Attribute(Id.DEVICE_UPDATABLE_KERNEL_NODE, bytes(16)),
    _NVLINK,
)


def _held_by(holder: str, *attributes: Attribute) -> Choice[Attribute]:
    return Choice(f"attribute of a {holder}", {each.number: each for each in attributes})


OF_LAUNCH = _held_by("launch", *_EVERYWHERE, *_OF_KERNELS, *_OF_LAUNCHES)
StreamAttribute = Annotated[Attribute, _held_by("stream", *_EVERYWHERE, *_OF_STREAMS)]
NodeAttribute = Annotated[Attribute, _held_by("kernel node", *_EVERYWHERE, *_OF_KERNELS, *_OF_NODES)]
NodeSetting = Annotated[Attribute, _held_by("kernel node", *_EVERYWHERE, *_OF_KERNELS, *_OF_NODES, _NVLINK)]


def with_attribute(shape: Shape, number: Id, value: bytes) -> Shape:
    if number is Id.COOPERATIVE:
        shape = shape._replace(cooperative=any(value))
    elif number is Id.CLUSTER_DIMENSION:
        x, y, z = struct.unpack("3I", value)
        shape = shape._replace(cluster=(x, y, z) if x or y or z else None)
    return shape._replace(attributes={**(shape.attributes or {}), number: value})
