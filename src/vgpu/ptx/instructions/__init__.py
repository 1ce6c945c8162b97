"""The meaning of each PTX instruction, one module for each family. `vgpu.ptx.patterns` says how to declare one."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

# Most kernels need only the first of these, and importing every family would slow their first launch.
_STAGES = (
    ("integers", "bits", "floats", "compare", "convert", "movement", "memory", "control", "warp", "barriers"),
    ("atomics", "halves"),
)
_ONLY_FOR_BLACKWELL = ("tensor_memory", "tensor_products", "narrow_matrices", "stochastic")


def load_in_stages() -> Iterator[None]:
    """Yields each time that more families are declared, the commonest first."""
    for stage in _STAGES:
        for name in stage:
            importlib.import_module(f"{__name__}.{name}")
        yield
    load_all(but=_ONLY_FOR_BLACKWELL)
    yield
    load_all()
    yield


def load_all(but: tuple[str, ...] = ()) -> None:
    for module in pkgutil.iter_modules(__path__):
        if module.name not in but:
            importlib.import_module(f"{__name__}.{module.name}")
