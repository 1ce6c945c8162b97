"""Writes docs/entry-points.md: `python -m vgpu.shim.listing > docs/entry-points.md`."""

import textwrap
from collections.abc import Iterable

from vgpu.server.library import Library
from vgpu.shim.generate import all_libraries, exports

MOST_UNSUPPORTED_NAMED = 300
INTRODUCTION = """\
# Entry points

What each of vgpu's libraries implements. Every other name that the real library exports is there too, so programs
link and load. Calling one prints its name once, returns the library's not-supported status and, unless it is a query,
[fails the run](running.md#work-that-was-not-done). A supported call may still refuse some arguments, in the same way.
`vgpu doctor PROGRAM` lists the unsupported calls that a program imports.
The variants for per-thread streams go with their plain names.

`python -m vgpu.shim.listing > docs/entry-points.md` writes this page.
"""


def _names(library: Library) -> tuple[set[str], set[str]]:
    """Those that work, and those that do not."""
    everything = [export for version in library.files for export in exports(library, version)]
    plain = [export for export in everything if not export.name.endswith(library.per_thread_suffixes)]
    working = {export.name for export in plain if export.entry or export.name in library.native}
    return working, {export.name for export in plain} - working


def _paragraph(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 120, break_long_words=False) + "\n"


def page() -> str:
    table = ["| Library | Files | Supported | Not supported |", "|---|---|---|---|"]
    sections = []
    for library in sorted(all_libraries(), key=lambda library: library.title.lower()):
        working, missing = _names(library)
        table.append(f"| {library.title} | {', '.join(library.files.values())} | {len(working)} | {len(missing)} |")
        sections += [f"## {library.title}\n", "### Supported\n", _paragraph(working)]
        if 0 < len(missing) <= MOST_UNSUPPORTED_NAMED:
            sections += ["### Not supported\n", _paragraph(missing)]
    return "\n".join([INTRODUCTION, *table, "", *sections])


if __name__ == "__main__":
    print(page(), end="")
