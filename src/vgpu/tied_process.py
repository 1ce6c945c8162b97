"""Run as `tied_process.py PARENT SECONDS COMMAND...`: becomes a command that is killed when its parent ends.

It is also killed after that many seconds of processor time. This is a script because the parent has threads, and so
cannot safely run Python between fork and exec.
"""

import ctypes
import os
import resource
import sys

_SET_PARENT_DEATH_SIGNAL = 1
_KILL = 9  # importing signal would take as long as all the rest


def tied(seconds: int, *command: str) -> list[str]:
    """The command line for that. The thread that starts it is the parent, and so must wait for it."""
    return [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(seconds), *command]


def main(parent: str, seconds: str, *command: str) -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(_KILL))
    inherited = resource.getrlimit(resource.RLIMIT_CPU)[1]
    limit = int(seconds) if inherited == resource.RLIM_INFINITY else min(int(seconds), inherited)
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    if os.getppid() == int(parent):  # or else it has ended already
        os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
