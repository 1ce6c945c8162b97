"""With `backend="nvcc"`, CuPy asks for machine code only. With line information, the PTX stays in it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from cupy.cuda import compiler


def keep_ptx() -> None:
    compile_source = compiler.compile_using_nvcc

    @functools.wraps(compile_source)
    def compile_with_lines(source: str, options: Sequence[str] = (), *args: object, **kwargs: object) -> object:
        return compile_source(source, (*options, "-lineinfo"), *args, **kwargs)

    compiler.compile_using_nvcc = compile_with_lines
