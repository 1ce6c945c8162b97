"""Under `--coverage`, has Numba keep the source lines of its kernels."""

from __future__ import annotations

import functools
import os
from types import ModuleType

from ..importing import after_import


def install() -> None:
    if os.environ.get("VGPU_COVERAGE"):
        after_import("numba.cuda.dispatcher", _keep_lines)


def _keep_lines(module: ModuleType) -> None:
    initialise = module.CUDADispatcher.__init__

    @functools.wraps(initialise)
    def with_lines(self: object, function: object, targetoptions: dict[str, object], **options: object) -> None:
        lines = {} if targetoptions.get("debug") else {"lineinfo": True}
        initialise(self, function, {**targetoptions, **lines}, **options)

    module.CUDADispatcher.__init__ = with_lines
