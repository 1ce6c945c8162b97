"""Nsight Compute's expressions for `--nvtx-include` and `--nvtx-exclude`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.errors import VgpuError

if TYPE_CHECKING:
    from vgpu.device.ranges import Range

DEFAULT_DOMAIN = "<default domain>"
_ANY_RANGES, _ONE_RANGE = "*", "+"
_UNESCAPED = r"(?<!\\)"


class RangeFilter:
    """`A,B` wants started ranges. `A/`, `A/B`, `[A` and `A]` want pushed ones, the last two at an end of the stack."""

    def __init__(self, text: str) -> None:
        self._text, self._is_regex = text, text.startswith("regex:")
        *domain, body = re.split(f"{_UNESCAPED}@", text.removeprefix("regex:"), maxsplit=1)
        self._domain = self._pattern(domain[0]) if domain else re.compile(f"^{DEFAULT_DOMAIN}$")
        at_bottom, at_top = body.startswith("["), bool(re.search(rf"{_UNESCAPED}\]$", body))
        names = re.split(f"{_UNESCAPED}/", body[at_bottom : len(body) - at_top])
        self._is_nested = at_bottom or at_top or len(names) > 1
        names = list(filter(None, names)) if self._is_nested else re.split(f"{_UNESCAPED},", body)
        if not names or names[0] in ("", _ANY_RANGES, _ONE_RANGE):
            raise VgpuError(f"the NVTX expression '{text}' must begin with the name of a range.")
        if self._is_nested:
            names = [*[_ANY_RANGES] * (not at_bottom), *names, *[_ANY_RANGES] * (not at_top)]
        self._parts = [None if name == _ANY_RANGES else self._pattern(name) for name in names]

    def _pattern(self, name: str) -> re.Pattern[str]:
        name = re.sub(r"\\([@,/\[\]*+])", r"\1", name) if name != _ONE_RANGE else ""
        try:
            return re.compile(name if self._is_regex or not name else f"^{re.escape(name)}$")
        except re.error as error:
            raise VgpuError(f"the NVTX expression '{self._text}': {error}.") from None

    def matches(self, ranges: Sequence[Range]) -> bool:
        by_domain: dict[str, list[str]] = {}
        for each in ranges:
            if each.is_nested == self._is_nested and self._domain.search(each.domain or DEFAULT_DOMAIN):
                by_domain.setdefault(each.domain, []).append(each.name)
        return any(map(self._fits_stack if self._is_nested else self._has_all, by_domain.values()))

    def _has_all(self, names: list[str]) -> bool:
        return all(not part or any(map(part.search, names)) for part in self._parts)

    def _fits_stack(self, names: list[str]) -> bool:
        depths = {0}  # to which the parts so far can reach
        for part in self._parts:
            if part:
                depths = {depth + 1 for depth in depths if depth < len(names) and part.search(names[depth])}
            elif depths:
                depths = set(range(min(depths), len(names) + 1))
        return len(names) in depths
