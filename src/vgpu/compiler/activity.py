"""What holds for the whole process while a thread compiles."""

import contextlib
import gc
from collections.abc import Iterator

_in_progress: list[None] = []  # an item for each compilation, since threads can append and pop without a lock


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    _in_progress.append(None)
    try:
        yield
    finally:
        _in_progress.pop()


def is_compiling() -> bool:
    """So that a limit on the time for a kernel's work can leave that out."""
    return bool(_in_progress)


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """The IR is many objects that all live until the last pass, and the collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
