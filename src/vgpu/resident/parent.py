"""The resident parent. It keeps one spare child waiting for a program, and forks another when that one is taken."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import socket
import sys
import time
from typing import NoReturn

from vgpu.resident import variables
from vgpu.resident.installation import Installation
from vgpu.resident.spare import Spare, Terms
from vgpu.resident.warming import can_be_forked, warm_up

_RETRY_SECONDS = 5.0  # a parent that cannot serve keeps its lock this long, or every program would start another


def stay(path: str) -> NoReturn:
    """Standard input holds the environment of the program that it was started for."""
    try:
        terms = _prepare()
        if terms:
            _serve(path, terms)
        else:
            time.sleep(_RETRY_SECONDS)
    finally:
        os._exit(0)


def _prepare() -> Terms | None:
    began = time.time_ns()
    environment = variables.parsed(sys.stdin.buffer.read())
    variables.adopt(environment)
    try:
        with variables.noting_reads() as names:
            warm_up()
        terms = Terms(environment, names, Installation())
        return terms if terms.installation.is_older_than(began) and can_be_forked() else None
    except Exception:  # a device process meets the same fault, and has a user to tell
        return None
    finally:
        os.chdir("/")


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _serve(path: str, terms: Terms) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)  # of the parent before
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(path)
    listener.listen(socket.SOMAXCONN)
    signal.signal(signal.SIGCHLD, _reap)  # if it were ignored, the children's time would not be counted
    gc.freeze()  # so that a child's collections do not copy our pages
    while _fork_spare(path, listener, terms):
        pass


def _fork_spare(path: str, listener: socket.socket, terms: Terms) -> bool:
    """Waits until it is taken, or has ended, which gives False."""
    ours, its = os.pipe()
    if not os.fork():
        try:
            os.close(ours)
            Spare(path, listener, its, terms).wait_for_program()
        finally:
            os._exit(0)
    os.close(its)
    with open(ours, "rb", buffering=0) as news:
        return bool(news.read(1))
