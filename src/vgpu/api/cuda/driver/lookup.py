"""Finding the driver's entry points, and the names of its statuses."""

import functools
import os
import re
from collections import defaultdict
from typing import Annotated, NamedTuple

from vgpu.api.cuda import stripped
from vgpu.api.cuda.devices import RUNTIME_VERSIONS
from vgpu.api.cuda.driver.library import PER_THREAD_SUFFIXES, SONAME, driver
from vgpu.api.cuda.errors import statuses
from vgpu.api.cuda.runtime import runtime
from vgpu.device.host_symbols import calling_file
from vgpu.device.status import DeviceError, NotDone, Status, require
from vgpu.findings.records import Cause
from vgpu.server.accepted import Choice, Flags
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Text, UInt

DEFAULT_STREAMS, LEGACY_STREAMS, PER_THREAD_STREAMS = range(3)
FOUND, NO_SUCH_SYMBOL, VERSION_TOO_OLD = range(3)
DO_WITHOUT_TABLES = ("libnvrtc", "libnvJitLink", "libnvvm")  # they only look for the driver's cache
_LISTED = re.compile(r"^((\w+?)(?:_v\d)?(?:_pt..)?) since=(\d+)$", re.MULTILINE)

Streams = Annotated[
    int, Flags("flags", {LEGACY_STREAMS: "legacy streams", PER_THREAD_STREAMS: "per-thread streams"}, wide=True)
]
Words = Annotated[tuple[str, ...], Choice("status", {**statuses("driver/statuses.txt"), -1: ()}, otherwise=-1)]


class Form(NamedTuple):
    since: int
    per_thread: bool
    symbol: str


@functools.cache
def forms_by_name() -> dict[str, list[Form]]:
    forms = defaultdict(list)
    with open(driver.names_file or "") as names:
        for symbol, name, since in _LISTED.findall(names.read()):
            forms[name].append(Form(int(since), symbol.endswith(PER_THREAD_SUFFIXES), symbol))
    return dict(forms)


def _look_up(thread: Thread, name: str | None, version: int, flags: int) -> tuple[int, int]:
    """The function's address or 0, and the outcome."""
    require(name is not None, "the name is null")
    require(version <= thread.session.settings.cuda_version_number, "the version is newer than the driver")
    known = forms_by_name().get(name or "", [])
    per_thread = flags & PER_THREAD_STREAMS or (flags == DEFAULT_STREAMS and thread.binding.per_thread)
    fitting = [each for each in known if each.since <= version and (per_thread or not each.per_thread)]
    if fitting:
        return thread.client.symbol(max(fitting).symbol, SONAME), FOUND
    return 0, VERSION_TOO_OLD if known else NO_SUCH_SYMBOL


@driver.entry
def cuGetProcAddress(thread: Thread, name: Text, function: Out[Pointer], version: Int, flags: Streams) -> None:
    address, _ = _look_up(thread, name, version, flags)
    require(address, "there is no such function", Status.NOT_FOUND)
    function.set(address)


@driver.entry
def cuGetProcAddress_v2(
    thread: Thread, name: Text, function: Out[Pointer], version: Int, flags: Streams, outcome: Ref[Int]
) -> None:
    address, found = _look_up(thread, name, version, flags)
    function.set(address)
    outcome.set_if_given(found)


@runtime.entry
def cudaGetDriverEntryPointByVersion(
    thread: Thread, name: Text, function: Out[Pointer], version: UInt, flags: Streams, outcome: Ref[Int]
) -> None:
    thread.system.gpu(0)
    cuGetProcAddress_v2(thread, name, function, version, flags, outcome)


@runtime.entry
def cudaGetDriverEntryPoint(
    thread: Thread, name: Text, function: Out[Pointer], flags: Streams, outcome: Ref[Int]
) -> None:
    if thread.version == 11:  # which has no such parameter
        outcome.address = 0
    version = min(RUNTIME_VERSIONS[thread.version], thread.session.settings.cuda_version_number)
    cudaGetDriverEntryPointByVersion(thread, name, function, version, flags, outcome)


def _tell(thread: Thread, words: tuple[str, ...], text: Out[Pointer]) -> None:
    text.set(thread.client.intern(words[0]) if words else 0)
    require(words, "there is no such status")


@driver.entry
def cuGetErrorName(thread: Thread, words: Words, text: Out[Pointer]) -> None:
    _tell(thread, words, text)


@driver.entry
def cuGetErrorString(thread: Thread, words: Words, text: Out[Pointer]) -> None:
    _tell(thread, words[1:], text)


@driver.entry
def cuGetExportTable(thread: Thread, table: Out[Pointer], _identifier: Pointer) -> None:
    table.set(0)
    reason = (
        "asked for a private interface of its driver, which vgpu does not imitate. "
        "Only the libraries in docs/entry-points.md work here."
    )
    path = calling_file(thread.client.pid, thread.frames)
    if path in stripped.unmatched.of(thread):
        raise NotDone(Status.NOT_SUPPORTED, stripped.advice_when_called(thread, path), Cause.UNSUPPORTED)
    file = os.path.basename(path)
    if file.startswith(DO_WITHOUT_TABLES) or path in stripped.with_compiler.of(thread):
        raise DeviceError(Status.NOT_SUPPORTED, f"{file} {reason}")
    raise NotDone(Status.NOT_SUPPORTED, f"{file} {reason}", Cause.UNSUPPORTED)
