"""Has `install()` of a framework's folder called once the program has imported that framework.

The shim puts this folder first on PYTHONPATH as each Python starts, so it still works where a script sets its own.
"""

import os
import sys
from types import ModuleType

HERE = os.path.dirname(__file__)
FRAMEWORKS = os.path.dirname(os.path.realpath(HERE))
PACKAGE = "vgpu_frameworks"
MODULES = {"cuda_bindings": "cuda.bindings"}  # where a folder's name is not its framework's


def install(framework: ModuleType) -> None:
    """We lean on names that a release may have changed. That must fail the run, and not the import."""
    from importlib import import_module

    name = framework.__name__
    try:
        import_module(f"{PACKAGE}.{name.replace('.', '_')}").install()
    except Exception as error:
        release = f"{name} {getattr(framework, '__version__', 'of this version')}"
        message = f"vgpu cannot set up {release} ({error!r}). docs/python.md lists the versions that are known to work."
        import_module(f"{PACKAGE}.device").report_not_done(f"import {name}", message)


def watch_imports() -> None:
    package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    package.__path__ = [FRAMEWORKS]
    importing = __import__(f"{PACKAGE}.importing").importing
    for name in os.listdir(FRAMEWORKS):
        if os.path.exists(os.path.join(FRAMEWORKS, name, "__init__.py")):
            importing.after_import(MODULES.get(name, name), install)
    importing.start()


def name_lines() -> None:
    try:
        lines = __import__(f"{PACKAGE}.lines").lines
    except ImportError:  # a Python without ctypes, such as a build may run
        return
    lines.install()


def hand_over() -> None:
    """Puts the path back as the user had it, and runs the `sitecustomize` that this one hid, if there is one."""
    sys.path.remove(HERE)
    if own_path := os.environ.pop("PYTHONPATH").partition(os.pathsep)[2]:
        os.environ["PYTHONPATH"] = own_path
    del sys.modules[__name__]
    __import__(__name__)  # `site` ignores the ImportError if there is none


if __name__ == "sitecustomize":
    watch_imports()
    name_lines()
    hand_over()
