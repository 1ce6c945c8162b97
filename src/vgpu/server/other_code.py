"""For `--coverage`: the modules beside one that is in use, whose kernels may never be launched."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from vgpu.coverage.counts import is_covered_file
from vgpu.device.host_symbols import files_at
from vgpu.device.status import DeviceError
from vgpu.errors import VgpuError
from vgpu.server.state import PerProgram

if TYPE_CHECKING:
    from vgpu.server.registry import Binary
    from vgpu.server.thread import Thread

_shown: PerProgram[set[Binary]] = PerProgram(set)


def show_code_beside(thread: Thread, used: Binary, binaries: dict[int, Binary]) -> None:
    """Those of the same program or library. One with no lines is passed over, since it may have thousands."""
    if used in _shown.of(thread) or not any(used.image(thread).code.placed_functions(is_covered_file)):
        return
    files = dict(zip(binaries.values(), files_at(thread.client.pid, binaries), strict=True))
    for binary in (each for each, file in files.items() if file == files.get(used) and each.keys):
        _shown.of(thread).add(binary)
        with contextlib.suppress(VgpuError, DeviceError):  # it has no code for this GPU, and using it will say so
            for observer in thread.system.observers:
                observer.code_found(binary.image(thread).code)
