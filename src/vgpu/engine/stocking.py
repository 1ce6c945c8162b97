"""Builds the stock: the native functions and handlers that most programs need, compiled for this processor.

Installing runs it. In a checkout, `python -m vgpu.engine.stocking` brings the stock up to date after an edit.
"""

from __future__ import annotations

import marshal
import os
import pickle
import sys
from collections import defaultdict
from typing import TypeVar

from vgpu.compiler.activity import without_collections
from vgpu.compiler.cache import STOCK, Cache, entry_for, fingerprint, read_stock, value_in
from vgpu.compiler.handlers import compile_handlers, write_handlers
from vgpu.compiler.jit import Jit, Unit
from vgpu.compiler.passes.missing_waits import watch_waits
from vgpu.compiler.pipeline import build_program
from vgpu.errors import VgpuError
from vgpu.ir.linear import Instruction
from vgpu.ir.module import Target
from vgpu.native.functions import NativeFunction
from vgpu.ptx.common_code import common_code
from vgpu.ptx.lowering import WARP_SIZE
from vgpu.ptx.module import PtxModule
from vgpu.runtime import memory, regions, scheduler, turns
from vgpu.runtime.sampling import conflicts

T = TypeVar("T")
_CALLED_BY_THE_ENGINE = (
    scheduler.run,
    regions.change_region,
    conflicts.find_conflicts,
    memory.locate_for_host,
    turns.has_turn,
)
_TARGET = Target(90, (256, 1, 1), True)


class _Collected(Cache):
    """Starts empty, and stays in memory."""

    def __init__(self) -> None:
        self.entries: dict[str, bytes] = {}

    def get(self, key: str, kind: type[T]) -> T | None:
        return value_in(self.entries.get(key, b""), key, kind)

    def put(self, key: str, value: object) -> None:
        self.entries[key] = entry_for(key, value)


def _common_handlers() -> dict[str, Instruction]:
    module = PtxModule([common_code()])
    recipes: dict[str, Instruction] = {}
    for name in module.kernel_names:
        kernel = module.lower(name, _TARGET)
        watch_waits(kernel)
        recipes |= pickle.loads(build_program(kernel).handler_recipes)
    return recipes


def _batches(recipes: dict[str, Instruction]) -> list[dict[str, Instruction]]:
    """By the native functions that they call, since loading a handler loads all that its batch calls."""
    batches: defaultdict[frozenset[str], dict[str, Instruction]] = defaultdict(dict)
    for name, recipe in recipes.items():
        batches[frozenset(write_handlers({name: recipe}, WARP_SIZE).natives)][name] = recipe
    return list(batches.values())


def _stamp(jit: Jit) -> str:
    return jit.key("stock", fingerprint("ptx"))


def load_stock(jit: Jit) -> None:
    """All of it at once, if it is up to date, for a process that many programs will start from."""
    stock = read_stock(STOCK)
    if _stamp(jit) in stock:
        for key, entry in stock.items():
            if (unit := value_in(entry, key, Unit)) and jit.key_of(unit) == key:  # handlers, which load what they call
                jit.load(unit)
    for function in _CALLED_BY_THE_ENGINE:
        jit.native_address(NativeFunction.of(function))


@without_collections()
def build_stock(path: str) -> None:
    """Does nothing if the file is up to date."""
    collected = _Collected()
    jit = Jit(collected)
    stamp = _stamp(jit)
    if stamp in read_stock(path):
        return
    for function in _CALLED_BY_THE_ENGINE:
        jit.native_address(NativeFunction.of(function))
    for batch in _batches(_common_handlers()):
        jit.load(compile_handlers(jit, batch, WARP_SIZE))
    partial = f"{path}.{os.getpid()}"
    with open(partial, "wb") as file:
        marshal.dump({stamp: b"", **collected.entries}, file)
    os.replace(partial, path)


if __name__ == "__main__":
    try:
        build_stock(sys.argv[1] if sys.argv[1:] else STOCK)
    except (VgpuError, OSError) as error:
        sys.exit(f"vgpu: the stock of native code was not built: {error}")
