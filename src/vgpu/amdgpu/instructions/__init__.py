"""The meaning of each instruction, one module for each family. `vgpu.amdgpu.definitions` says how to declare one."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from vgpu.amdgpu.definitions import Definition, declared_as


@functools.cache
def load_all() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")


@functools.cache
def definition_of(name: str) -> Definition | None:
    load_all()
    return declared_as(name)
