"""Calls `install()` of a framework's folder once the program has imported that framework.

The shim puts this folder first on PYTHONPATH as each Python starts, so it still works where a script sets its own.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every Python
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(__file__)
FRAMEWORKS = os.path.dirname(os.path.realpath(HERE))
PACKAGE = "vgpu_frameworks"


def install(framework: str) -> None:
    import importlib.machinery
    import importlib.util

    if PACKAGE not in sys.modules:
        spec = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [FRAMEWORKS]
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.{framework}").install()


class FrameworkFinder:
    """Leaves the finding to the other finders, and adds a step after the import."""

    def __init__(self) -> None:
        self._folders = set(os.listdir(FRAMEWORKS))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._folders or not os.path.exists(os.path.join(FRAMEWORKS, name, "__init__.py")):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    install(name)

            spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec


def hand_over() -> None:
    """Puts the path back as the user had it, and runs the `sitecustomize` that this one hid, if there is one."""
    sys.path.remove(HERE)
    if own_path := os.environ.pop("PYTHONPATH").partition(os.pathsep)[2]:
        os.environ["PYTHONPATH"] = own_path
    del sys.modules[__name__]
    __import__(__name__)  # `site` ignores the ImportError if there is none


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, FrameworkFinder())
    hand_over()
