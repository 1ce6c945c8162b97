"""Locks on single bytes of a file. One belongs to an opening of the file, and goes with it however its process ends."""

import fcntl
import os
import struct

FLOCK = struct.Struct("hhqqi4x")


def lock(descriptor: int, offset: int, kind: int = fcntl.F_WRLCK, wait: bool = False) -> None:
    command = fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK
    fcntl.fcntl(descriptor, command, FLOCK.pack(kind, os.SEEK_SET, offset, 1, 0))


def unlock(descriptor: int, offset: int) -> None:
    lock(descriptor, offset, fcntl.F_UNLCK)


def is_locked(descriptor: int, offset: int) -> bool:
    """By another opening of the file."""
    answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0))
    return FLOCK.unpack(answer)[0] != fcntl.F_UNLCK
