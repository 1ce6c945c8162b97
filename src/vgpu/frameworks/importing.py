"""Runs a function just after the program has imported a module."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every Python
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_steps: dict[str, Callable[[ModuleType], None]] = {}


class FrameworkFinder:
    """Leaves the finding to the other finders, and adds a step to the loading."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _steps:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_follow(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and name in _steps:  # a loader may serve other modules, or a reload
                    _steps.pop(name)(module)

            spec.loader.exec_module = execute_and_follow  # type: ignore[method-assign]
        return spec


def after_import(name: str, step: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        step(sys.modules[name])
    else:
        _steps[name] = step


def start() -> None:
    sys.meta_path.insert(0, FrameworkFinder())
