"""What becomes of a call that fails: the status that the program gets, and what the user is told."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from vgpu.device.host import Trait
from vgpu.device.status import DeviceError, LibraryError, NotDone, Status
from vgpu.errors import InvalidCode, Unsupported, VgpuError
from vgpu.findings.finding import Finding
from vgpu.findings.records import Cause
from vgpu.messages import internal_error, say_once

if TYPE_CHECKING:
    from vgpu.server.library import Library
    from vgpu.server.thread import Thread

_RUNTIME_OR_DRIVER = re.compile("cu(da)?[A-Z]")


def refuse_unsupported(thread: Thread, library: Library, call: str, message: str) -> int:
    if Trait.QUERY in library.traits_of(call):
        say_once(message)
    else:
        thread.session.findings.add_not_run(Cause.UNSUPPORTED, message, call=call)
    return library.status(Status.NOT_SUPPORTED)


def _follows_fault(thread: Thread) -> bool:
    return bool(thread.current and thread.current.fault)


def _report_failure(thread: Thread, error: DeviceError, code: int) -> None:
    system, site = thread.session.started, thread.site
    is_answer = error.status is Status.NOT_READY or site.call.startswith("cuGetProcAddress")
    if is_answer or not _RUNTIME_OR_DRIVER.match(site.call) or (system and site in system.explained_calls):
        return
    places = [system.symbols.location("refused", site)] if system else []
    message = f"{site.call} failed with status {code}: {str(error).rstrip('.')}."
    thread.session.findings.add(Finding("api-misuse", message, None, places))


def status_of(thread: Thread, error: Exception) -> int:
    call, library = thread.binding.plain_name, thread.binding.entry.library
    findings, message = thread.session.findings, f"{call}: {error}"
    if isinstance(error, Unsupported):
        return refuse_unsupported(thread, library, call, message)
    if isinstance(error, NotDone):
        findings.add_not_run(error.cause, message, call=call)
        return library.status(error.status)
    if isinstance(error, DeviceError | LibraryError):
        if isinstance(error, DeviceError) and error.tell_user:
            say_once(message)
        code = error.code if isinstance(error, LibraryError) else library.status(error.status)
        if findings.reports_failed_calls and isinstance(error, DeviceError) and not _follows_fault(thread):
            _report_failure(thread, error, code)
        elif library.sets_last_error and not _follows_fault(thread):
            thread.session.refusals.add(thread.site, code, str(error))
        return code
    if isinstance(error, InvalidCode):
        findings.add_not_run(Cause.NO_CODE, message, call=call)
        return library.status(Status.INVALID_IMAGE)
    if isinstance(error, VgpuError):
        findings.add_not_run(Cause.HOST, message, call=call)
        return library.status(Status.NOT_INITIALIZED)
    if isinstance(error, MemoryError):
        findings.add_not_run(Cause.HOST, f"{call}: the host is out of memory.", call=call)
        return library.status(Status.OUT_OF_MEMORY)
    findings.add_not_run(Cause.INTERNAL_ERROR, internal_error(call, error), call=call)
    return library.status(Status.UNKNOWN)
