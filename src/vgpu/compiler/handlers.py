"""The first tier's handlers: each is compiled once on a machine, with the others that were missing at the time."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING

from vgpu.compiler.jit import Jit, Unit
from vgpu.compiler.program import Program

if TYPE_CHECKING:
    from vgpu.compiler.llvm.writer import Writer
    from vgpu.ir.linear import Instruction


def handler_addresses(jit: Jit, program: Program) -> list[int]:
    with jit.lock:
        for name in program.handlers:
            batch = None if name in jit.addresses else jit.cache.get(jit.key(name), str)
            if batch and (unit := jit.cache.get(batch, Unit)) and jit.key_of(unit) == batch:
                jit.load(unit)
        if missing := [name for name in program.handlers if name not in jit.addresses]:
            recipes = pickle.loads(program.handler_recipes)
            jit.load(compile_handlers(jit, {name: recipes[name] for name in missing}, program.code["warp_size"]))
        return [jit.addresses[name] for name in program.handlers]


def write_handlers(recipes: Mapping[str, Instruction], lanes: int) -> Writer:
    from vgpu.compiler.llvm.tiers import write_handler
    from vgpu.compiler.llvm.writer import Writer

    writer = Writer(lanes)
    for name, recipe in recipes.items():
        write_handler(writer, name, recipe)
    return writer


def compile_handlers(jit: Jit, recipes: Mapping[str, Instruction], lanes: int) -> Unit:
    """As one batch, which goes into the cache."""
    writer = write_handlers(recipes, lanes)
    unit = Unit(jit.compile(writer.module()), tuple(recipes), tuple(writer.natives.values()))
    batch = jit.key_of(unit)
    jit.cache.put(batch, unit)
    for name in recipes:
        jit.cache.put(jit.key(name), batch)
    return unit
