"""C++ names as they were written, and short enough to read."""

import contextlib
import ctypes
import functools
import re

_LONGEST_SHOWN = 160
_INNERMOST_ARGUMENTS = re.compile(r"<[^<>]*>")
_LONGEST_FOR_LIBRARY = 1024  # it refuses longer names, such as CUTLASS's, and only the command can be told not to


@functools.cache
def demangle(name: str) -> str:
    """Leaves the name as it is if the machine has no C++ runtime or, for a long one, no binutils."""
    if name.startswith("_Z"):
        with contextlib.suppress(OSError):
            return (_by_command(name) if len(name) > _LONGEST_FOR_LIBRARY else _by_library(name)) or name
    return name


def abridged(text: str) -> str:
    """Leaves the arguments out of a library's long template names. The report has them whole."""
    text = demangle(text)
    while len(text) > _LONGEST_SHOWN and (shorter := _INNERMOST_ARGUMENTS.sub("\0", text)) != text:
        text = shorter
    if text.startswith("_Z") and len(text) > _LONGEST_SHOWN:  # there was nothing to demangle it with
        return f"{text[:_LONGEST_SHOWN]}..."
    return text.replace("\0", "<...>")


def bare_name(kernel: str) -> str:
    """A demangled name without its parameters or template arguments."""
    qualified = kernel.removeprefix("void ").replace("(anonymous namespace)::", "")
    return qualified.partition("(")[0].partition("<")[0]


def with_short_names(text: str, kernel: str | None) -> str:
    """Abridges this kernel's name, and any symbol."""
    text = text.replace(kernel, abridged(kernel)) if kernel else text
    return re.sub(r"\b_Z\w+", lambda symbol: abridged(symbol[0]), text)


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
