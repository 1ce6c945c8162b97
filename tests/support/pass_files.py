"""Runs the files under compiler/passes. Each holds IR, a line `; after PASS ...`, and the text after those passes.

`python tests/support/pass_files.py FILE ...` writes that last part. Read it before you commit it.
"""

import sys
from pathlib import Path

from vgpu.amdgpu import passes as amd
from vgpu.compiler import pipeline
from vgpu.compiler.passes.missing_waits import watch_waits
from vgpu.compiler.tables import Tables
from vgpu.ir.builder import Builder
from vgpu.ir.simplify import simplify
from vgpu.ir.text import kernel_text, routine_text
from vgpu.ir.text_parser import parse_kernel
from vgpu.ir.verify import verify_kernel, verify_routine
from vgpu.ptx.spaces import name_spaces

MARK = "\n; after "
# An AMD kernel's arguments take 32 bytes here, and the word at offset 24 is known to be 256.
ARGUMENT_BYTES, FIXED_BYTES = 32, dict(enumerate((256).to_bytes(4, "little"), 24))


def _on_amd(run):
    return lambda c: run(amd.Recovery(c.function, Builder(c.kernel.warp_size), FIXED_BYTES, ARGUMENT_BYTES))


# Each takes a `Compilation`.
PASSES = {
    "simplify": lambda c: simplify(c.function, Builder(c.kernel.warp_size)),
    "spaces": lambda c: name_spaces(c.function, c.kernel.warp_size),
    **{name: _on_amd(run) for name, run in amd.PASSES},
    "missing_waits": lambda c: watch_waits(c.kernel),
    **dict(pipeline.PASSES),
}


def read(path):
    """Gives the input, the names of the passes, and the expected text."""
    before, _, rest = path.read_text().partition(MARK)
    names, _, expected = rest.partition("\n")
    return before, names.split(), expected


def after(text, names):
    """The verifier sees the input, and what each pass leaves."""
    kernel = parse_kernel(text)
    verify_kernel(kernel)
    tables = Tables(kernel)
    compilations = [pipeline.Compilation(kernel, function, tables) for function in kernel.functions]
    for compilation in compilations:
        for name in names:
            PASSES[name](compilation)
            verify_kernel(kernel)
            if routine := compilation.routine():
                verify_routine(kernel, compilation.function, routine)
    if compilations[0].routine():
        return "\n".join(routine_text(kernel, each.function, each.routine()) for each in compilations)
    return kernel_text(kernel)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        text, names, _ = read(path)
        path.write_text(f"{text}{MARK}{' '.join(names)}\n{after(text, names)}")
