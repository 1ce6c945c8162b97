"""What a run comes to: its findings and the work that it did not do, as an exit status and a summary."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from vgpu.findings.demangle import with_short_names
from vgpu.findings.fixes import fix_lines
from vgpu.findings.journal import Entry
from vgpu.findings.records import NOT_RUN, Record

REPLAY_VARIABLE = "VGPU_REPLAY"  # the command that repeats this run
NOT_RUN_EXIT = 69

_LONGEST_HEADLINE = 300
_JOURNALS_OWN = ("id", "printed_on", "taken")


def standard_error() -> list[int]:
    """Tells the file or pipe that this process's messages go to from any other."""
    try:
        status = os.fstat(2)
    except OSError:
        return []
    return [status.st_dev, status.st_ino]


def describe(entry: Record, whole: bool = True) -> str:
    headline = with_short_names(entry["message"], entry.get("kernel")).partition("\n")[0][:_LONGEST_HEADLINE]
    message = entry["message"] if whole else headline
    places = (
        f"{place['role']} at " + (f"{place['file']}:{place['line']}" if place["file"] else place["note"])
        for place in entry["locations"]
        if place["file"] or place["note"]
    )
    fix = fix_lines(entry.get("fix", "")) if whole else []
    return "\n  ".join([f"{entry['kind']}: {message}", *places, *fix])


def counted(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"


class Outcome(NamedTuple):
    findings: Sequence[Record] = ()
    not_run: Sequence[Record] = ()
    hidden: Sequence[Record] = ()  # those of both that were printed elsewhere than on this process's standard error
    gpu: str = ""  # the one that vgpu picked, if it did
    let_through: Mapping[str, int] = {}  # how many races each idiom has kept from being reported
    entries: Sequence[Entry] = ()  # all of the journal's

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Outcome":
        """From a journal's entries, in which repeats come later, in entries of their own."""
        named: dict[str, Record] = {}
        hidden, gpu, ours = [], "", standard_error()
        let_through: Counter[str] = Counter()
        entries = list(entries)
        for entry in entries:
            let_through.update(entry.get("let_through", {}))
            gpu = entry.get("gpu", gpu)
            for name, times in entry.get("repeats", {}).items():
                if name in named:
                    named[name]["count"] += times
            if "id" in entry:
                record = cast(Record, {key: entry[key] for key in entry if key not in _JOURNALS_OWN})
                named[entry["id"]] = record
                if entry["printed_on"] != ours:
                    hidden.append(record)
        findings = [entry for entry in named.values() if entry["kind"] != NOT_RUN]
        not_run = [entry for entry in named.values() if entry["kind"] == NOT_RUN]
        return cls(findings, not_run, hidden, gpu, dict(sorted(let_through.items())), entries)

    def exit_status(self, error_exitcode: int) -> int:
        """0 where the program's own stands."""
        return NOT_RUN_EXIT if self.not_run else error_exitcode if self.findings else 0

    def summary(self, quiet: bool) -> Iterator[str]:
        """Repeats what a test runner may have kept from the user."""
        yield from dict.fromkeys(describe(entry, whole=False) for entry in self.hidden)
        if self.let_through and not quiet:
            races = counted(sum(self.let_through.values()), "race that follows", "races that follow")
            counts = ", ".join(f"{idiom} {times}" for idiom, times in self.let_through.items())
            yield f"let through {races} a known idiom ({counts}). Add --check pedantic to see where"
        if self.findings and not quiet:
            times = sum(finding["count"] for finding in self.findings)
            repeats = f", seen {times} times in all" if times > len(self.findings) else ""
            yield counted(len(self.findings), "finding", "findings") + repeats
        if self.not_run and not quiet:
            yield counted(len(self.not_run), "piece of work was", "pieces of work were") + " not done"
