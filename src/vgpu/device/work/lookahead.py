"""A program that asks how a block fits is about to launch it, so a wait for the assembler is spent compiling."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

from vgpu.device.work.modules import Function
from vgpu.ir.module import Dim3

_REMEMBERED_ANSWER_SECONDS = 0.01  # one that takes longer is coming from the assembler


@contextlib.contextmanager
def compiling_meanwhile(function: Function, block: Dim3) -> Iterator[None]:
    def prepare() -> None:
        with contextlib.suppress(Exception):  # a launch would meet the same error, and report it
            function.module.context.gpu.engine.prepare(function.kernel, block)

    if function.has_resources or len(os.sched_getaffinity(0)) == 1:
        yield
        return
    compiler = threading.Timer(_REMEMBERED_ANSWER_SECONDS, prepare)
    compiler.daemon = True
    with contextlib.suppress(RuntimeError):  # there are no more threads to be had
        compiler.start()
    try:
        yield
    finally:
        compiler.cancel()
