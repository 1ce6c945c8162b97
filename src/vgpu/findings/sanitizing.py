"""What `compute-sanitizer` asks of the device processes that it starts, beyond the kinds to look for."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from vgpu.findings.collector import SANITIZER_VARIABLE, Findings
from vgpu.findings.finding import Finding
from vgpu.findings.records import NOT_RUN

USED_GPU = "used_gpu"  # the key of an entry in the journal


class Sanitizing(NamedTuple):
    reports_failed_calls: bool = False
    kernels: Sequence[str] = ()  # patterns; with any, only the kernels that match one are checked
    excluded_kernels: Sequence[str] = ()
    parent: int = 0  # if not 0, only the children of this process are checked

    def as_variables(self) -> dict[str, str]:
        return {SANITIZER_VARIABLE: json.dumps(self._asdict())}

    @classmethod
    def of(cls, text: str) -> Sanitizing:
        return cls(**json.loads(text))

    def apply(self, findings: Findings, parent: int) -> None:
        """`parent` is that of the program."""
        if self.parent in (0, parent):
            findings.reports_failed_calls, findings.leaves_out = self.reports_failed_calls, self._leaves_out
            findings.journal.append({USED_GPU: True})
        else:
            findings.kinds = ()

    def _leaves_out(self, finding: Finding) -> bool:
        kernel = finding.kernel
        if not kernel or finding.kind == NOT_RUN:
            return False
        is_chosen = not self.kernels or any(re.search(pattern, kernel) for pattern in self.kernels)
        return not is_chosen or any(re.search(pattern, kernel) for pattern in self.excluded_kernels)
