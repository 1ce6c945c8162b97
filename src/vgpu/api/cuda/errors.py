"""The names and descriptions of the runtime's statuses."""

import functools
import os
from typing import Annotated

from vgpu.api.cuda.runtime import runtime
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Text

UNRECOGNIZED = ("unrecognized error code",) * 2


@functools.cache
def statuses(file: str = "runtime_statuses.txt") -> dict[int, tuple[str, str]]:
    with open(os.path.join(os.path.dirname(__file__), file)) as lines:
        rows = [line.rstrip("\n").split(maxsplit=2) for line in lines if not line.startswith("#")]
    return {int(code): (name, text) for code, name, text in rows}


StatusCode = Annotated[int, Choice("status", numbers([*statuses(), -1]), otherwise=-1)]


@runtime.entry
def cudaGetErrorName(thread: Thread, status: StatusCode) -> Text:
    thread.session.refusals.status_described(thread.number, status)
    return statuses().get(status, UNRECOGNIZED)[0]


@runtime.entry
def cudaGetErrorString(thread: Thread, status: StatusCode) -> Text:
    thread.session.refusals.status_described(thread.number, status)
    return statuses().get(status, UNRECOGNIZED)[1]
