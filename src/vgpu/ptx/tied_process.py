"""Run as `tied_process.py PARENT SECONDS COMMAND...`: becomes a command that is killed when its parent ends.

It is also killed after that many seconds of processor time. This is a script because the parent has threads, and so
cannot safely run Python between fork and exec.
"""

import ctypes
import os
import resource
import signal
import sys

_SET_PARENT_DEATH_SIGNAL = 1


def main(parent: str, seconds: str, *command: str) -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    if resource.getrlimit(resource.RLIMIT_CPU)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))
    if os.getppid() == int(parent):  # or else it has ended already
        os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
