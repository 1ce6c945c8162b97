"""Sends the calls of `cuda.bindings.runtime` to vgpu's runtime, in place of the stripped one that is linked into it.

Its Cython modules reach that one through a table of function pointers, which they copy as they are imported.
"""

from __future__ import annotations

import ctypes
import os
from types import ModuleType

from cuda.bindings import __version__

from .. import importing

_MAJOR = "13"  # in 12, the headers rename some functions
_HOLDERS = ("cuda.bindings._internal.runtime", "cuda.bindings._bindings.cyruntime")  # in newer and in older releases

_point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(("PyCapsule_SetPointer", ctypes.pythonapi))


def install() -> None:
    if __version__.partition(".")[0] != _MAJOR:
        return
    for holder in _HOLDERS:
        importing.after_import(holder, _redirect)


def _redirect(holder: ModuleType) -> None:
    runtime = ctypes.CDLL(f"libcudart.so.{_MAJOR}")
    is_per_thread = int(os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM") or 0)
    suffixes = ("_ptsz", "_ptds", "") if is_per_thread else ("",)
    for key, capsule in holder.__pyx_capi__.items():
        names = [key.removeprefix("_") + suffix for suffix in suffixes]
        if ours := next((name for name in names if hasattr(runtime, name)), None):
            _point(capsule, runtime[ours])
