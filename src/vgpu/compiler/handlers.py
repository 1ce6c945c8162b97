"""The first tier's handlers: each is compiled once on a machine, with the others that were missing at the time."""

from __future__ import annotations

import pickle

from vgpu.compiler.jit import Jit, Unit
from vgpu.compiler.program import Program


def handler_addresses(jit: Jit, program: Program) -> list[int]:
    with jit.lock:
        for name in program.handlers:
            batch = None if name in jit.addresses else jit.cache.get(jit.key(name), str)
            if batch and (unit := jit.cache.get(batch, Unit)) and jit.key_of(unit) == batch:
                jit.load(unit)
        if missing := [name for name in program.handlers if name not in jit.addresses]:
            jit.load(_compile(jit, missing, program))
        return [jit.addresses[name] for name in program.handlers]


def _compile(jit: Jit, names: list[str], program: Program) -> Unit:
    from vgpu.compiler.llvm.tiers import write_handler
    from vgpu.compiler.llvm.writer import Writer

    recipes = pickle.loads(program.handler_recipes)
    writer = Writer(program.code["warp_size"])
    for name in names:
        write_handler(writer, name, recipes[name])
    unit = Unit(jit.compile(writer.module()), tuple(names), tuple(writer.natives.values()))
    batch = jit.key_of(unit)
    jit.cache.put(batch, unit)
    for name in names:
        jit.cache.put(jit.key(name), batch)
    return unit
