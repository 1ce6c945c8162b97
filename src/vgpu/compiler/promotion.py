"""Decides when a kernel is worth its second tier, and fetches that while the first tier keeps running."""

from __future__ import annotations

import atexit
import math
import os
import threading
from collections.abc import Callable
from typing import NamedTuple

from vgpu.compiler.activity import compiling
from vgpu.compiler.jit import Jit
from vgpu.compiler.second_tier import Job, SecondTier, compile_here, compile_in_worker
from vgpu.errors import VgpuError
from vgpu.messages import internal_error, say_once

# An estimate of the compile time, in seconds. Compiling begins once the kernel has run for that long.
_COMPILE_BASE, _COMPILE_EACH = 0.02, 0.0003
WORKER_START_SECONDS = 0.15  # a compile that is briefer than this is not worth a process
_BUDGET = 3  # times the estimate
_HEAD_START = 8  # a kernel that an earlier run wanted compiled is due this many times as soon

_workers = threading.Semaphore(max(len(os.sched_getaffinity(0)) // 2, 1))
# Python's exit destroys LLVM's globals, so no thread of ours may be in LLVM then, or enter it afterwards.
# A fork at that moment would leave LLVM locked in the child.
_in_llvm = threading.RLock()
atexit.register(_in_llvm.acquire, timeout=10)
os.register_at_fork(before=_in_llvm.acquire, after_in_parent=_in_llvm.release, after_in_child=_in_llvm.release)


class _Outlook(NamedTuple):
    """What the cache remembers of a second tier that it does not have yet."""

    seconds: float  # the estimate
    is_wanted: bool = False  # a run ended while it waited for the code


class Promotion:
    """`enter` is called with the code, once, on another thread."""

    def __init__(self, jit: Jit, job: Job, length: int, enter: Callable[[SecondTier], None]) -> None:
        self._jit = jit
        self._job = job
        self._enter = enter
        self._outlook_key = jit.key("outlook", job.key)
        first_estimate = _COMPILE_BASE + _COMPILE_EACH * length
        self._is_brief = first_estimate < WORKER_START_SECONDS
        self._outlook = jit.cache.get(self._outlook_key, _Outlook) or _Outlook(first_estimate)
        self._seconds_left = self._outlook.seconds / (_HEAD_START if self._outlook.is_wanted else 1)
        self._begun = threading.Lock()

    def account(self, seconds: float) -> None:
        """Counts time spent running. It never waits for the compiler."""
        self._seconds_left -= seconds
        if self._seconds_left < 0 and self._begun.acquire(blocking=False):
            try:
                threading.Thread(target=self._promote, name="vgpu compiler", daemon=True).start()
            except RuntimeError as error:
                _explain(str(error))

    @compiling()
    def _promote(self) -> None:
        try:
            compiled = self._compile()
            if compiled is None:
                self._put_off()
                return
            self._jit.cache.put(self._job.key, compiled)
            with _in_llvm:
                self._enter(compiled)
        except VgpuError as error:
            _explain(str(error))
        except Exception as error:
            _explain(internal_error("the compiler", error))

    def _compile(self) -> SecondTier | None:
        seconds, had_head_start = self._outlook
        if not had_head_start:
            self._remember(_Outlook(seconds, is_wanted=True))
        if self._is_brief:
            with _in_llvm:
                return compile_here(self._jit, self._job)
        with _workers:
            # Another process may have done it meanwhile.
            if compiled := self._jit.cache.get(self._job.key, SecondTier):
                return compiled
            if had_head_start:  # if this run is too short as well, later ones must not keep trying
                self._remember(_Outlook(2 * seconds))
            return compile_in_worker(self._jit, self._job, self._budget())

    def _budget(self) -> int:
        """In processor time, so that a busy machine drops nothing."""
        return math.ceil(WORKER_START_SECONDS + _BUDGET * self._outlook.seconds)

    def _put_off(self) -> None:
        """After an overrun. A kernel that runs for long enough still gets its code, with a larger budget."""
        self._outlook = _Outlook(_BUDGET * self._budget())
        self._remember(self._outlook)
        self._seconds_left = self._outlook.seconds
        self._begun.release()

    def _remember(self, outlook: _Outlook) -> None:
        self._jit.cache.put(self._outlook_key, outlook)


def _explain(reason: str) -> None:
    say_once(f"a kernel stays in the slower first tier, with the same results: {reason}")
