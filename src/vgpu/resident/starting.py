"""Starts a parent from a device process that had to do without, so that it has all that a program passes on."""

import contextlib
import fcntl
import os
import sys

from vgpu.memfd import memfd_create
from vgpu.resident import places, variables

LOCK_DESCRIPTOR = 3

_BOOT = (
    "import gc, os, sys; gc.disable(); sys.path[:] = os.environ['VGPU_PYTHON_PATH'].split(os.pathsep); "
    "from vgpu.resident.parent import stay; stay(sys.argv[1])"
)


def start_parent_if_missing() -> None:
    """Call it before there are threads. Whatever goes wrong only costs later programs time."""
    path = os.environ.get(places.SOCKET_VARIABLE)
    if not path or variables.is_turned_off(os.environb) or places.is_abandoned(path):
        return
    with contextlib.suppress(OSError):
        if not is_private(os.path.dirname(path)) or not places.was_asked_for(path) or places.parent_at(path):
            return
        if between := os.fork():
            os.waitpid(between, 0)
            return
        try:
            if not os.fork():  # an orphan, so that it is the child of the run that adopts it, and not ours
                _become_parent(path)
        finally:
            os._exit(0)


def is_private(folder: str) -> bool:
    status = os.lstat(folder)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _become_parent(path: str) -> None:
    """It keeps none of the program's files, and /proc shows few of its variables.

    CI servers end the processes that show a job's variables, and the parent's children may be working for other jobs.
    """
    with open("/proc/self/environ", "rb") as file:
        environment = file.read()
    nothing = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nothing, 1)
    os.dup2(nothing, 2)
    os.dup2(memfd_create("vgpu-environment"), 0)
    os.pwrite(0, environment, 0)
    os.dup2(os.open(places.lock_path(path), os.O_RDWR), LOCK_DESCRIPTOR)
    os.set_inheritable(LOCK_DESCRIPTOR, True)
    os.closerange(LOCK_DESCRIPTOR + 1, os.sysconf("SC_OPEN_MAX"))
    fcntl.lockf(LOCK_DESCRIPTOR, fcntl.LOCK_EX | fcntl.LOCK_NB)  # which no child inherits
    if places.owner_of(path):
        os.setpgid(0, 0)
    else:
        os.setsid()
    shown = variables.read_at_start(variables.parsed(environment))
    os.execve(sys.executable, [sys.executable, "-I", "-c", _BOOT, path], shown)
