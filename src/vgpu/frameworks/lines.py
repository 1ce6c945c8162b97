"""Tells the shim where this Python keeps its frames, so that findings can name the user's lines.

The layout differs between versions and builds, so the offsets are found by looking for values that we know.
"""

from __future__ import annotations

import atexit
import ctypes
import sys

WORD = ctypes.sizeof(ctypes.c_void_p)
HEADER = object.__basicsize__
TAGS = 7
STATE_WORDS, FRAME_WORDS = 16, 10  # how far to look

shim = ctypes.PyDLL(None)


def _offset(structure: int, words: int, value: int, room: int = 1) -> int:
    """Of the first word that points at `value`, or less than `room` bytes past it."""
    for index, word in enumerate((ctypes.c_size_t * words).from_address(structure)):
        if 0 <= word - value < room:
            return index * WORD
    raise LookupError


def _frame_in_thread() -> tuple[int, int]:
    """The offsets that lead from a thread's state to its innermost frame."""
    if (3, 11) <= sys.version_info < (3, 13):  # these keep it on the C stack
        return 56, WORD if sys.version_info < (3, 12) else 0
    current = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyGILState_GetThisThreadState", shim))
    state = (ctypes.c_size_t * STATE_WORDS).from_address(current())[:]
    return 0, state.index(_address(sys._getframe())) * WORD


def _address(frame: object) -> int:
    """From 3.11 on, a frame object only points at the interpreter's own record."""
    return ctypes.c_size_t.from_address(id(frame) + HEADER + WORD).value if sys.version_info >= (3, 11) else id(frame)


def _layout() -> list[int]:
    """The fields of `struct python_layout`, in shim/c/python_lines.c."""
    own = sys._getframe()
    frame, code = _address(own), own.f_code
    code_bytes = type(code).__basicsize__
    if sys.version_info >= (3, 11):
        instruction, bytecode = _offset(frame, FRAME_WORDS, id(code) + code_bytes, len(code.co_code)), code_bytes
    else:
        instruction, bytecode = 96, 0
    return [
        *_frame_in_thread(),
        _offset(frame, FRAME_WORDS, _address(own.f_back)),
        _offset(frame, FRAME_WORDS, id(code), TAGS),
        instruction,
        _offset(id(code), HEADER // WORD, id(type(code))),
        _offset(id(code), code_bytes // WORD, id(code.co_filename)),
        _offset(id(code), code_bytes // WORD, id(code.co_name)),
        bytecode,
    ]


def install() -> None:
    try:
        layout = _layout()
    except (LookupError, ValueError):
        version = sys.version.split()[0]
        print(f"vgpu: cannot read the frames of Python {version}, so findings will lack its lines.", file=sys.stderr)
        return
    shim.vgpu_read_python_lines((ctypes.c_int64 * len(layout))(*layout))
    atexit.register(shim.vgpu_read_python_lines, None)
