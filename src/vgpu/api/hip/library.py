"""libamdhip64. Most of its entry points are CUDA's, shared."""

from __future__ import annotations

import re

from vgpu.api.cuda.runtime import TRAITS
from vgpu.binaries import elf
from vgpu.device.status import Status
from vgpu.server.library import Library
from vgpu.server.state import PerProgram, PerThread
from vgpu.server.thread import Thread

_NOT_IN_HIP = {
    Status.ILLEGAL_INSTRUCTION: Status.LAUNCH_FAILURE,
    Status.MISALIGNED_ADDRESS: Status.ILLEGAL_ADDRESS,
    Status.NOT_PERMITTED: Status.NOT_SUPPORTED,
    Status.LOSSY_QUERY: Status.INVALID_VALUE,
    Status.INVALID_CLUSTER_SIZE: Status.INVALID_CONFIGURATION,
}
_versions_by_stack: PerThread[dict[bytes, int]] = PerThread(dict)
_versions_by_file: PerProgram[dict[str, int]] = PerProgram(dict)

hip = Library(
    "HIP runtime",
    {major: f"libamdhip64.so.{major}" for major in (7, 6, 5)},
    status=lambda status: _NOT_IN_HIP.get(status, status),
    names="names.txt",
    per_thread_suffixes=("_spt",),
    sets_last_error=True,
    native={
        "__hipPushCallConfiguration": "push_configuration",
        "__hipPopCallConfiguration": "pop_configuration",
        "hipGetLastError": "take_last_error",
        "hipExtGetLastError": "take_last_error",
        "hipPeekAtLastError": "peek_last_error",
    },
    traits=TRAITS,
    vendor="amd",
)


def version_of(thread: Thread) -> int:
    """The major version that the calling code was linked with.

    The three libraries name their symbols alike, so the one that the loader reached does not tell.
    """
    from vgpu.device.host_symbols import calling_file

    known = _versions_by_stack.of(thread)
    if thread.frames not in known:
        by_file, path = _versions_by_file.of(thread), calling_file(thread.client.pid, thread.frames)
        if path not in by_file:
            by_file[path] = _needed_version(path)
        known[thread.frames] = by_file[path]
    return known[thread.frames] or int(thread.session.settings.rocm_version.partition(".")[0])


def _needed_version(path: str) -> int:
    try:
        needed = " ".join(elf.Elf.open(path).needed_libraries())
    except (OSError, elf.Damaged):
        return 0
    match = re.search(r"libamdhip64\.so\.(\d+)", needed)
    return int(match[1]) if match else 0
