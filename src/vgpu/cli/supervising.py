"""Runs a program as a child, and adopts the processes that it detaches, so that `time` counts them too."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Callable, Iterable
from typing import NoReturn

FORWARDED_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
SENT_BY_TERMINAL = 0x80  # SI_KERNEL: the whole foreground group has had the signal
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
ENDING_SECONDS = 5.0  # for processes that have only their memory left to give back


def supervise(become: Callable[[], NoReturn], once_started: Callable[[], None]) -> int:
    """Returns the program's exit code, negative for a signal. The program never outlives this process."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    watched = FORWARDED_SIGNALS | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    child = os.fork()
    if not child:
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        become()
    once_started()
    while True:
        received = signal.sigwaitinfo(watched)
        if (status := _reap().get(child)) is not None:
            return os.waitstatus_to_exitcode(status)
        if received.si_signo != signal.SIGCHLD and received.si_code != SENT_BY_TERMINAL:
            os.kill(child, received.si_signo)


def _reap() -> dict[int, int]:
    """The status of each child that has ended."""
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = ended[1]
    return statuses


def _is_running_child(process: int) -> bool:
    try:
        return not os.waitpid(process, os.WNOHANG)[0]
    except ChildProcessError:
        return False


def end_child(process: int) -> None:
    """Its own children become ours."""
    if _is_running_child(process):
        os.kill(process, signal.SIGKILL)
        wait_for_children([process])


def wait_for_children(processes: Iterable[int]) -> None:
    """For those among them that are ours. Call it after `supervise`, which has blocked SIGCHLD."""
    deadline = time.monotonic() + ENDING_SECONDS
    for process in processes:
        while _is_running_child(process) and (left := deadline - time.monotonic()) > 0:
            signal.sigtimedwait([signal.SIGCHLD], left)
    _reap()
