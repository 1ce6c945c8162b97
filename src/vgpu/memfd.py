"""Files in memory. Pythons built for old C libraries, such as conda-forge's, have no `os.memfd_create`."""

import os

_CLOSE_ON_EXEC = 1


def memfd_create(name: str) -> int:
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(os.fsencode(name), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
