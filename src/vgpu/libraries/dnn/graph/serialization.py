"""Descriptors as JSON, which is how programs keep plans. The text lists the attributes as they were set."""

from __future__ import annotations

import json
import struct

from vgpu.device.status import DeviceError, Status
from vgpu.errors import Unsupported
from vgpu.libraries.dnn.graph.descriptors import Descriptor, Given, kinds
from vgpu.server.thread import Thread

_MARK = "vgpu"
# A descriptor's kind, and each attribute's number, type, and bytes or descriptors (as places in the list).
Record = tuple[int, list[tuple[int, int, str | list[int]]]]


def serialized(root: Descriptor) -> bytes:
    records: list[Record] = []
    places: dict[Descriptor, int] = {}

    def place_of(descriptor: Descriptor) -> int:
        if descriptor not in places:
            attributes = [
                (number, element.number, content.hex() if isinstance(content, bytes) else list(map(place_of, content)))
                for number, (element, content) in descriptor.given.items()
            ]
            places[descriptor] = len(records)
            records.append((descriptor.kind.number, attributes))
        return places[descriptor]

    place_of(root)
    return json.dumps({_MARK: records}, separators=(",", ":")).encode() + b"\0"


def _rebuilt(thread: Thread, records: list[Record]) -> Descriptor:
    made: list[Descriptor] = []
    for kind, attributes in records:
        descriptor = Descriptor(kinds[kind])
        for number, element_type, listed in attributes:
            content = bytes.fromhex(listed) if isinstance(listed, str) else [made[place] for place in listed]
            descriptor.set(thread, number, Given(descriptor.element_for(number, element_type, 1), content))
        made.append(descriptor.finalize(thread))
    return made[-1]


def deserialized(thread: Thread, text: bytes) -> Descriptor:
    try:
        document = json.loads(text.partition(b"\0")[0])
        if _MARK not in document:
            raise Unsupported("what NVIDIA's cuDNN has serialised cannot be loaded; build it again under vgpu")
        return _rebuilt(thread, document[_MARK])
    except (ValueError, LookupError, TypeError, struct.error) as error:
        raise DeviceError(Status.INVALID_VALUE, f"the JSON text is damaged: {error}") from None
