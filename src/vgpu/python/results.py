"""What a launch gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from vgpu.errors import VgpuError

if TYPE_CHECKING:
    from vgpu.profiler.results import KernelProfile


@dataclass(frozen=True)
class Location:
    role: str  # such as "read"
    file: str | None  # None without line information
    line: int | None


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str  # the whole diagnostic, with its places
    kernel: str | None
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class Run:
    findings: tuple[Finding, ...]
    output: str  # what the kernel printed
    error: str | None  # the card's error, such as "ILLEGAL_ADDRESS"; the arrays are then left as they were
    counters: KernelProfile | None
    not_run: tuple[Finding, ...] = ()  # why the launch, or its checking, was not finished

    @property
    def ok(self) -> bool:
        return not (self.findings or self.not_run or self.error)


class KernelError(VgpuError):
    """A launch failed or had findings. `run` holds them."""

    def __init__(self, run: Run) -> None:
        told = [f"{finding.kind}: {finding.message}" for finding in (*run.findings, *run.not_run)]
        super().__init__("\n".join(told) or f"the kernel failed with {run.error}. {run.output}".strip())
        self.run = run
