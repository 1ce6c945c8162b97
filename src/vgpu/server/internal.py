"""The calls that the shim makes on its own account."""

import importlib

from vgpu.server.failures import refuse_unsupported
from vgpu.server.library import Library, internal
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Text


@internal.entry
def missing(thread: Thread, library: Text, name: Text) -> int:
    module, _, title = (library or "").partition(" ")
    importlib.import_module(module)
    message = (
        f"{name} ({title}) is not supported, so the call returns the library's not-supported error. "
        "docs/entry-points.md lists what is."
    )
    return refuse_unsupported(thread, Library.declared[title], name or "", message)


@internal.entry
def last_error_read(thread: Thread) -> None:
    thread.session.refusals.last_error_read(thread.number)


@internal.entry
def result_discarded(thread: Thread, status: Int) -> None:
    thread.session.refusals.result_discarded(thread.number, status)


@internal.entry
def program_exits(thread: Thread) -> int:
    """Gives the status to exit with, or 0 for the program's own."""
    return thread.session.end(orderly=True)
