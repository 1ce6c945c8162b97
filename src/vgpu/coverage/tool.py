"""Keeps the counters of a program's kernels, and hands their counts to the run's journal."""

from __future__ import annotations

import os
import threading
from collections import Counter
from typing import TYPE_CHECKING

from vgpu.alignment import align_up
from vgpu.coverage.counts import Branch, Counts, is_covered_file
from vgpu.coverage.plan import Plan
from vgpu.device.observer import Observer
from vgpu.engine.workers import MOST_WORKERS, WorkerMemory, reserve
from vgpu.runtime.state import Counters
from vgpu.runtime.tool_slots import ToolSlot

if TYPE_CHECKING:
    from collections.abc import Callable

    from vgpu.engine.launch import Launch
    from vgpu.findings.journal import Entry
    from vgpu.ir.code_module import CodeModule
    from vgpu.ir.module import Lines
    from vgpu.ir.nodes import Kernel
    from vgpu.ir.notes import Notes

_CACHE_LINES = 128  # bytes of the two that a core fetches together


class _KernelCounters:
    """They only ever grow, so they can be read while the kernel runs."""

    def __init__(self, plan: Plan, digest: str) -> None:
        self.plan, self.digest = plan, digest
        stride = align_up(8 * plan.size + 1, _CACHE_LINES)
        memory, address = reserve(MOST_WORKERS * stride, MOST_WORKERS * stride)
        self._copies = memoryview(memory).cast("Q")
        self._taken = [0] * plan.size
        self.state = Counters.new()
        self.state.first, self.state.stride = address, stride

    def take(self) -> list[int]:
        """Since the last call."""
        starts = (number * self.state.stride // 8 for number in list(WorkerMemory.made))
        copies = [self._copies[start : start + self.plan.size] for start in starts]
        before, self._taken = self._taken, list(map(sum, zip(*copies, strict=True))) or self._taken
        return [now - then for now, then in zip(self._taken, before, strict=True)]


class Coverage(Observer):
    name = key = "coverage"
    slot = ToolSlot.COVERAGE
    ordered = False

    def __init__(self, publish: Callable[[Entry], None]) -> None:
        self._publish = publish
        self._counts = Counts()  # that are yet to be published
        self._branches: dict[str, dict[tuple[tuple[str, int], int], Branch]] = {}  # by module, place and code line
        self._kernels: dict[Plan, _KernelCounters] = {}
        self._launched: set[_KernelCounters] = set()  # since the counts were last taken
        self._lock = threading.Lock()

    def code_found(self, code: CodeModule) -> None:
        """Its lines and branches count from now on, even if no thread reaches them."""
        with self._lock:
            if code.digest in self._branches:
                return
            branches = self._branches[code.digest] = {}
            for function in code.placed_functions(is_covered_file):
                earlier: Counter[Lines] = Counter()
                for lines, code_line, decides in function:
                    self._counts.lines.update(dict.fromkeys(lines, 0))
                    if decides:
                        branch = branches[lines[0], code_line] = Branch(*lines[0], earlier[lines])
                        self._counts.add_branch(branch, 0, 0)
                        earlier[lines] += 1

    def apply(self, kernel: Kernel) -> None:
        from vgpu.coverage.instrumenting import instrument

        instrument(kernel)

    def begin(self, launch: Launch, notes: Notes) -> int:
        plan = notes.get(Plan)
        with self._lock:
            if plan not in self._kernels:
                self._kernels[plan] = _KernelCounters(plan, launch.kernel.module.digest)
            self._launched.add(self._kernels[plan])
        return self._kernels[plan].state.address

    def end(self, launch: Launch, state: int) -> None:
        """The counters are read only when someone wants them."""

    def _add_counts(self, kernel: _KernelCounters) -> None:
        values, branches = kernel.take(), self._branches[kernel.digest]
        for line, count in kernel.plan.line_counts(values):
            self._counts.lines[line] += count
        for (lines, code_line, arriving), jumping in kernel.plan.branches:
            if branch := branches.get((lines[0], code_line)):
                self._counts.add_branch(branch, values[arriving] - values[jumping], values[jumping])

    def work_settled(self) -> None:
        with self._lock:
            launched, self._launched = self._launched, set()
            for kernel in launched:
                self._add_counts(kernel)
            counts, self._counts = self._counts, Counts()
        if counts.lines:
            self._publish(counts.as_entry(os.getcwd()))

    program_ending = work_settled
