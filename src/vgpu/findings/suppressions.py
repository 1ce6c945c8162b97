"""The suppressions file: findings that the user has judged, and does not want to see again."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

from vgpu import scalars, yamlfile
from vgpu.findings.demangle import bare_name
from vgpu.findings.records import NOT_RUN
from vgpu.settings import KINDS

if TYPE_CHECKING:
    from vgpu.findings.finding import Finding, Frame

FORMAT_VERSION = 1
_READERS = {
    "kind": lambda text: scalars.choice(text, (*KINDS, NOT_RUN)),
    "kernel": str,
    "call": str,
    "file": str,
    "line": lambda text: scalars.integer(text, 1),
    "reason": str,
}


class Suppression(NamedTuple):
    """A finding matches if every field that is set does. Work that was not done matches only by its kind's name."""

    kind: str = ""
    kernel: str = ""
    call: str = ""
    file: str = ""
    line: int = 0
    reason: str = ""

    def matches(self, finding: Finding) -> bool:
        frames = (frame for place in finding.locations for frame in place.stack)
        is_of_kind = self.kind == finding.kind if self.kind else finding.kind != NOT_RUN
        return (
            is_of_kind
            and (not self.call or fnmatchcase(str(finding.details.get("call") or ""), self.call))
            and (not self.kernel or bool(finding.kernel and self._matches_kernel(finding.kernel)))
            and (not (self.file or self.line) or any(map(self._matches_frame, frames)))
        )

    def _matches_kernel(self, kernel: str) -> bool:
        return any(name == self.kernel or fnmatchcase(name, self.kernel) for name in (kernel, bare_name(kernel)))

    def _matches_frame(self, frame: Frame) -> bool:
        in_file = not self.file or any(fnmatchcase(frame.file, start + self.file) for start in ("", "*/"))
        return in_file and self.line in (0, frame.line)


def _read_one(item: yamlfile.Entry) -> Suppression:
    fields: dict[str, Any] = {}
    for key, entry in item.entries().items():
        if key not in _READERS:
            raise entry.unknown(_READERS)
        if key != "reason" and (entry.is_empty or not entry.value(str)):
            raise entry.error("this is empty. Fill it in, or remove it to match any.")
        fields[key] = entry.value(_READERS[key])
    suppression = Suppression(**fields)
    if suppression._replace(reason="") == Suppression():
        raise item.error("this entry would hide every finding. Give it a kind, a kernel or a file.")
    if suppression._replace(reason="") == Suppression(NOT_RUN):
        raise item.error("this entry would let a run pass in which nothing ran. Give it a call or a kernel too.")
    return suppression


def load(path: str) -> list[Suppression]:
    found = []
    for key, entry in yamlfile.read(path).items():
        if key == "suppress":
            found += [_read_one(item) for item in entry.items()]
        elif key != "version":
            raise entry.unknown(("version", "suppress"))
        elif entry.value(scalars.integer) != FORMAT_VERSION:
            raise entry.error(f"this vgpu reads version {FORMAT_VERSION} suppressions. Upgrade vgpu to read these.")
    return found
