"""C++ names as they were written."""

import contextlib
import ctypes
import functools

_LONGEST_FOR_LIBRARY = 1024  # it refuses longer names, such as CUTLASS's, and only the command can be told not to


@functools.cache
def demangle(name: str) -> str:
    """Leaves the name as it is if the machine has no C++ runtime or, for a long one, no binutils."""
    if name.startswith("_Z"):
        with contextlib.suppress(OSError):
            return (_by_command(name) if len(name) > _LONGEST_FOR_LIBRARY else _by_library(name)) or name
    return name


def _by_library(name: str) -> str:
    library = ctypes.CDLL("libstdc++.so.6")
    function = library["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    text = function(name.encode(errors="replace"), None, None, None)
    readable = ctypes.string_at(text).decode(errors="replace") if text else ""
    library.free(ctypes.c_void_p(text))
    return readable


def _by_command(name: str) -> str:
    import subprocess

    with contextlib.suppress(subprocess.SubprocessError, ValueError):
        command = ["c++filt", "--no-recurse-limit", "--no-verbose", name]
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=10).strip()
    return ""
