"""Writes the files of `--coverage` and `--timeline` from a run's journal."""

from __future__ import annotations

import os
from collections.abc import Sequence

from vgpu.cli.outputs import write_output
from vgpu.findings.journal import Entry
from vgpu.messages import say
from vgpu.settings import Settings

_MOST_NAMED = 3


def write_recordings(settings: Settings, entries: Sequence[Entry] | None) -> None:
    """With None they are left empty, so that a run which fails to start leaves no earlier run's."""
    if settings.timeline:
        from vgpu.timeline.trace import as_json

        write_output(settings.timeline, as_json(entries or (), is_estimated=settings.timing == "model"))
    if settings.coverage:
        write_output(settings.coverage, "" if entries is None else _coverage(entries, settings.quiet))


def _coverage(entries: Sequence[Entry], quiet: bool) -> str:
    from vgpu.coverage.counts import Counts

    counts = Counts.of(entries)
    missing = sorted(file for file in counts.files if not os.path.isfile(file))  # genhtml would refuse them
    files = counts.files.difference(missing)
    lines = [count for (file, _), count in counts.lines.items() if file in files]
    if missing:
        others = f" and {len(missing) - _MOST_NAMED} more" if missing[_MOST_NAMED:] else ""
        say(f"--coverage leaves out source files that are not here: {', '.join(missing[:_MOST_NAMED])}{others}.")
    if not lines:
        say("--coverage found no device code with source lines. Build with -G or -lineinfo, and HIP with -g.")
    elif not quiet:
        say(f"threads reached {sum(map(bool, lines))} of {len(lines)} lines of device code.")
    return counts.as_lcov(files)
