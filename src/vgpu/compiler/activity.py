"""Says whether any thread is compiling, so that a limit on the time for a kernel's work can leave that out."""

import contextlib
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
    return bool(_in_progress)
