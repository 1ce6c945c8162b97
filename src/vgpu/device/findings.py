"""Findings, which are bugs in the program, and work that was not done: shown at once, and kept for the report."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import threading
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from vgpu.device import report
from vgpu.device.annotations import ANNOTATE_VARIABLE, workflow_commands
from vgpu.device.demangle import abridged, with_short_names
from vgpu.device.journal import Writer
from vgpu.device.messages import say

if TYPE_CHECKING:
    from vgpu.device.status import Cause
    from vgpu.device.suppressions import Suppression
    from vgpu.ir.module import Source

_LONGEST_LINE = 160
_LIBRARY_FILE = re.compile(
    r"^/usr/(local/)?(include|lib)/|^/opt/rocm|/include/(.*/)?(c\+\+|cccl|crt|cub|cuda|thrust|hip|cooperative_groups)/"
    r"|/include/(cuda|sm_\d|device_|vector_|mma|cooperative_groups|texture_|surf)[\w.]*$|\.cudafe1\.|^\.\.?/(csu|sysdeps|nptl)/"
)


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""

    @property
    def is_users(self) -> bool:
        return bool(self.line) and not _LIBRARY_FILE.search(self.file)

    @property
    def text(self) -> str:
        """The line itself, if its file is still there."""
        line = linecache.getline(self.file, self.line) if self.line and os.path.isfile(self.file) else ""
        return "".join(each if each.isprintable() else " " for each in line.strip())[:_LONGEST_LINE]

    def __str__(self) -> str:
        place = f"{os.path.normpath(self.file)}:{self.line}" if self.line else self.file
        return f"{place} in {abridged(self.function)}" if self.function else place


class Location(NamedTuple):
    """One of the places that a finding involves."""

    role: str  # such as "read", or "freed by cudaFree"
    stack: Sequence[Frame]  # innermost first
    note: str = ""  # where it is, when there is no source line

    @classmethod
    def in_kernel(cls, role: str, source: Source | None) -> Location:
        if not source:
            return cls(role, ())
        note = f"line {source.code_line} of the device code, `{source.instruction}` (-lineinfo adds source lines)"
        return cls(role, [Frame(*line) for line in source.lines], "" if source.lines else note)

    @property
    def shown(self) -> Sequence[Frame]:
        """The user's own frames, or else the best there is."""
        return [frame for frame in self.stack if frame.is_users] or self.stack[:1]

    def describe(self) -> str:
        places = [str(frame) for frame in self.shown[:4]] or [self.note or "an unknown place"]
        if self.shown and (text := self.shown[0].text):
            places[0] += f"\n    | {text}"
        return f"{self.role} at " + "\n    from ".join(places)

    def as_json(self) -> dict[str, Any]:
        first = self.shown[0] if self.shown and self.shown[0].line else None
        return {
            "file": first and first.file,
            "line": first and first.line,
            "role": self.role,
            "note": self.note,
            "stack": [frame._asdict() for frame in self.stack],
        }


class Finding(NamedTuple):
    kind: str
    message: str
    kernel: str | None = None  # demangled
    locations: Sequence[Location] = ()
    details: Mapping[str, Any] = {}  # further fields of the report

    folded_by: Sequence[Location] = ()  # the places that make it a repeat of another, if not all of them

    def describe(self) -> str:
        text = "\n  ".join([self.message, *(location.describe() for location in self.locations)])
        return with_short_names(text, self.kernel)

    @property
    def identity(self) -> object:
        """The instances of a template, and the two orders of a race, are one finding."""
        if self.kind == report.NOT_RUN:
            return self.message.removeprefix(f"{self.details['call']}: ")  # several calls may meet one cause
        places = self.folded_by or self.locations
        has_lines = any(frame.is_users for place in places for frame in place.stack)
        return self.kind, has_lines or self.kernel, frozenset((tuple(place.shown), place.note) for place in places)


class Findings:
    def __init__(self, kinds: Collection[str], suppressions_file: str = "", journals: str = "") -> None:
        self.kinds = kinds
        self.journal = Writer(journals)
        self.shows_not_run = True
        self.unreported: list[report.Fields] = []  # entries that no `vgpu run` will read
        self._suppressions: Sequence[Suppression] = ()
        if suppressions_file:
            from vgpu.device.suppressions import load

            self._suppressions = load(suppressions_file)
        self._names: dict[object, str] = {}  # in the journal, by identity; empty for what is suppressed
        self._repeats: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, finding: Finding, times: int = 1) -> None:
        """Ignores a kind that is turned off and what is suppressed, and only counts a repeat."""
        identity = finding.identity
        with self._lock:
            if finding.kind not in self.kinds and finding.kind != report.NOT_RUN:
                return
            if identity in self._names:
                self._repeats[self._names[identity]] += times
                return
            suppressed = any(suppression.matches(finding) for suppression in self._suppressions)
            name = self._names[identity] = "" if suppressed else os.urandom(8).hex()
        if not suppressed:
            self.publish(finding, name, times)

    def add_not_run(
        self,
        cause: Cause,
        message: str,
        kernel: str | None = None,
        call: str | None = None,
        locations: Sequence[Location] = (),
    ) -> None:
        self.add(Finding(report.NOT_RUN, message, kernel, locations, {"cause": cause.value, "call": call}))

    def publish(self, finding: Finding, name: str, times: int) -> None:
        replay = os.environ.get(report.REPLAY_VARIABLE)
        is_shown = finding.kind != report.NOT_RUN or self.shows_not_run
        if is_shown:
            say(f"{finding.kind}: {finding.describe()}" + (f"\n  to replay: {replay}" if replay else ""))
        locations = [location.as_json() for location in finding.locations]
        fields = {"kind": finding.kind, "message": finding.message, "kernel": finding.kernel, "locations": locations}
        more = {**finding.details, "count": times, **({"replay": replay} if replay else {})}
        self._record({**fields, **more, "id": name, "printed_on": report.standard_error() if is_shown else None})
        if is_shown and os.environ.get(ANNOTATE_VARIABLE) == "github":
            with contextlib.suppress(OSError):
                os.write(2, os.fsencode("".join(workflow_commands(fields, os.environ.get("GITHUB_WORKSPACE", "")))))

    def _record(self, entry: report.Fields) -> None:
        if not self.journal.append(entry):
            self.unreported.append(entry)

    def record_repeats(self) -> None:
        with self._lock:
            repeats, self._repeats = self._repeats, Counter()
        if repeats:
            self._record({"repeats": repeats})

    def forget(self) -> None:
        """From now on a repeat of an earlier finding counts again."""
        self.record_repeats()
        with self._lock:
            self._names.clear()
