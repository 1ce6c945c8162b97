"""Where parents listen. Beside each socket is a file that its parent keeps locked for as long as it lives.

A run's parent ends with the process that owns the run. The shared parent, one for each user and installation, has no
owner.
"""

import contextlib
import fcntl
import os
import sys
import zlib

from vgpu.errors import VgpuError
from vgpu.machine.folder import runtime_folder
from vgpu.machine.locks import FLOCK

SOCKET_VARIABLE = "VGPU_RESIDENT_SOCKET"  # shim/c/resident.c reads it

_LONGEST_SOCKET_PATH = 107
_LOCK = ".lock"


def _socket_path(name: str) -> str:
    """Empty if there can be none, which only costs time."""
    try:
        folder = os.path.join(runtime_folder(), "resident")
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except (VgpuError, OSError):
        return ""
    path = os.path.join(folder, name)
    return path if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH else ""


def shared_socket() -> str:
    path = _socket_path(f"shared-{zlib.crc32(os.fsencode(sys.executable + __file__)):08x}")
    if path:
        was_asked_for(path)  # so the first program starts it
    return path


def new_run_socket() -> str:
    """This process is its owner. Removes the files that killed runs have left."""
    path = _socket_path(f"run-{os.getpid()}-{os.urandom(2).hex()}")
    folder = os.path.dirname(path)
    for name in os.listdir(folder) if path else ():
        if is_abandoned(name):
            remove(os.path.join(folder, name.removesuffix(_LOCK)))
    return path


def owner_of(path: str) -> int:
    """0 for the shared parent."""
    kind, number, *_ = *os.path.basename(path).split("-"), ""
    return int(number) if kind == "run" and number.isdecimal() else 0


def is_abandoned(path: str) -> bool:
    owner = owner_of(path)
    return bool(owner) and not os.path.exists(f"/proc/{owner}")


def lock_path(path: str) -> str:
    return path + _LOCK


def was_asked_for(path: str) -> bool:
    """False the first time, since a parent would only cost time in a run of one program."""
    try:
        os.close(os.open(lock_path(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        return isinstance(error, FileExistsError)
    return False


def parent_at(path: str) -> int:
    """Its process's number; -1 if it is in a namespace that hides that, and 0 if there is none."""
    try:
        with open(lock_path(path), "rb", buffering=0) as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except OSError:
        return 0
    kind, *_, process = FLOCK.unpack(answer)
    return 0 if kind == fcntl.F_UNLCK else process or -1


def remove(path: str) -> None:
    for each in (path, lock_path(path)):
        with contextlib.suppress(OSError):
            os.unlink(each)
