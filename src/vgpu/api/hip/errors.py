"""The names and descriptions of HIP's statuses."""

import functools
import os
import re
from collections.abc import Callable

from vgpu.api.cuda.errors import statuses
from vgpu.api.hip.library import hip
from vgpu.device.status import Status, require
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Text


@functools.cache
def _names() -> dict[int, str]:
    with open(os.path.join(os.path.dirname(__file__), "statuses.txt")) as lines:
        return {int(code): name for code, name in (line.split() for line in lines if not line.startswith("#"))}


@hip.entry
def hipGetErrorName(thread: Thread, status: Int) -> Text:
    thread.session.refusals.status_described(thread.number, status)
    return _names().get(status, _names()[Status.UNKNOWN])


@hip.entry
def hipGetErrorString(thread: Thread, status: Int) -> Text:
    """HIP words the statuses that it shares with CUDA as CUDA does."""
    thread.session.refusals.status_described(thread.number, status)
    status = status if status in _names() else Status.UNKNOWN
    if status in set(Status) and status != Status.INVALID_CLUSTER_SIZE:
        return statuses()[status][1]
    return " ".join(re.findall("[A-Z][a-z]+", _names()[status])[1:]).lower()


@hip.entry("hipDrvGetErrorName", variant={"words_for": hipGetErrorName})
@hip.entry("hipDrvGetErrorString", variant={"words_for": hipGetErrorString})
def describe(
    thread: Thread, status: Int, text: Out[Pointer], *, words_for: Callable[[Thread, int], str | None]
) -> None:
    require(status in _names(), "there is no such status")
    text.set(thread.client.intern(words_for(thread, status) or ""))
