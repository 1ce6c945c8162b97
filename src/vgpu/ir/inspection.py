"""Prints and verifies the IR after each pass, where variables ask for that. An ordinary run imports neither tool."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a run whose code is cached has no use for them
    from vgpu.ir.linear import Routine
    from vgpu.ir.nodes import Function, Kernel


DUMP_VARIABLE = "VGPU_DUMP"
VERIFY_VARIABLE = "VGPU_VERIFY_IR"


def is_dumped(kernel_name: str) -> bool:
    """The pattern is a shell's, and may match any part of the name, which is usually mangled."""
    pattern = os.environ.get(DUMP_VARIABLE)
    return bool(pattern) and fnmatch.fnmatchcase(kernel_name, f"*{pattern}*")


def is_verifying() -> bool:
    return os.environ.get(VERIFY_VARIABLE, "") not in ("", "0")


def is_inspected(kernel: Kernel) -> bool:
    return is_verifying() or is_dumped(kernel.name)


def after_pass(name: str, kernel: Kernel, function: Function | None = None) -> None:
    """For a pass over one function, or over them all."""
    if is_dumped(kernel.name):
        from vgpu.ir.text import kernel_text

        _dump(name, kernel_text(kernel, [function] if function else None))
    if is_verifying():
        from vgpu.ir.verify import verify_function

        with _naming_the_pass(name, kernel):
            for each in [function] if function else kernel.functions:
                verify_function(kernel, each)


def after_linear_pass(name: str, kernel: Kernel, function: Function, routine: Routine) -> None:
    if is_dumped(kernel.name):
        from vgpu.ir.text import routine_text

        _dump(name, routine_text(kernel, function, routine))
    if is_verifying():
        from vgpu.ir.verify import verify_routine

        with _naming_the_pass(name, kernel):
            verify_routine(kernel, function, routine)


def _dump(name: str, text: str) -> None:
    print(f"; after {name}\n{text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _naming_the_pass(name: str, kernel: Kernel) -> Iterator[None]:
    from vgpu.ir.verify import BrokenIr

    try:
        yield
    except BrokenIr as error:
        raise BrokenIr(f"the pass {name} left kernel {kernel.name} broken: {error}") from None
