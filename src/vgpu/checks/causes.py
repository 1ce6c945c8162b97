"""Makes one finding of those in a kernel that have one cause."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from vgpu.findings.demangle import bare_name

if TYPE_CHECKING:
    from vgpu.findings.collector import Findings
    from vgpu.findings.finding import Finding, Location

_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d+)\b")


class Symptom(NamedTuple):
    """What would be a finding, if it were alone."""

    finding: Finding
    accesses: Sequence[Location] = ()  # the two of a race within one launch
    gap: range = range(0)  # the lines of device code at any of which a barrier would part them


def _place(location: Location) -> object:
    return tuple(location.shown), location.note


def _keys(finding: Finding) -> list[object]:
    """Equal for repeats. With no source lines, only the variable shows that unrolled copies are the same code."""
    if not finding.kernel or finding.kind == "stream-race" or finding.locations[0].stack:
        return [finding.identity]
    headline = _NUMBER.sub("", finding.message.replace(finding.kernel, "").partition("\n")[0])
    on_host = frozenset(_place(place) for place in finding.locations if not place.is_in_device_code)
    return [finding.identity, (finding.kind, bare_name(finding.kernel), headline, on_host)]


def _share_a_cause(a: Symptom, b: Symptom) -> bool:
    if a.finding.kind != b.finding.kind:
        return False
    one_barrier_parts_both = max(a.gap.start, b.gap.start) < min(a.gap.stop, b.gap.stop)
    return one_barrier_parts_both or not set(map(_place, a.accesses)).isdisjoint(map(_place, b.accesses))


def _groups(symptoms: Sequence[Symptom]) -> list[list[Symptom]]:
    """Each is in the order in which they were seen."""
    groups: list[set[int]] = []
    for index, symptom in enumerate(symptoms):
        joined = [group for group in groups if any(_share_a_cause(symptom, symptoms[each]) for each in group)]
        groups = [*(group for group in groups if group not in joined), {index}.union(*joined)]
    return [[symptoms[index] for index in sorted(group)] for group in sorted(groups, key=min)]


def _merged(group: Sequence[Symptom]) -> Finding:
    """The first, with every other source line that takes part."""
    first = group[0].finding
    named, further = set(map(_place, group[0].accesses)), []
    for access in (access for symptom in group[1:] for access in symptom.accesses):
        if access.stack and _place(access) not in named:
            named.add(_place(access))
            further.append(access._replace(role=f"also {access.role}"))
    return first._replace(locations=[*first.locations[:2], *further, *first.locations[2:]]) if further else first


class Causes:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._reported: dict[object, Finding] = {}

    def _reported_as(self, finding: Finding) -> Finding | None:
        return next((self._reported[key] for key in _keys(finding) if key in self._reported), None)

    def report(self, symptoms: Sequence[Symptom]) -> None:
        """They are of one launch. What is suppressed takes nothing else with it."""
        wanted = [symptom for symptom in symptoms if self._findings.is_wanted(symptom.finding)]
        for group in _groups([symptom for symptom in wanted if not self._reported_as(symptom.finding)]):
            finding = next(filter(None, (self._reported_as(each.finding) for each in group)), None) or _merged(group)
            self._reported.update((key, finding) for symptom in group for key in _keys(symptom.finding))
        for symptom in wanted:
            self.count(symptom.finding, 1)

    def count(self, finding: Finding, times: int) -> None:
        if reported := self._reported_as(finding):
            self._findings.add(reported, times)
