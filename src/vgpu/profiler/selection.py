"""Which launches `vgpu ncu` wants, and the journal through which device processes hand them over."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from vgpu.findings.demangle import demangle

VARIABLE = "VGPU_NCU"
NAME_BASES = ("function", "demangled", "mangled")


def nsight_spelling(name: str) -> str:
    """`f(float const*)` as `f(const float *)`."""
    name = name.replace("(anonymous namespace)", "<unnamed>")
    name = re.sub(r"(?<=[(,<])( ?)([\w: ]+) const(?=[*&])", r"\1const \2", name)
    name = re.sub(r"\b(true|false)\b", lambda word: str(int(word[0] == "true")), name)
    return re.sub(r"(?<=[\w>])(?=[*&])", " ", name)


def kernel_name(symbol: str, base: str) -> str:
    """The function's name has no scope, template arguments or parameters."""
    if base == "mangled":
        return symbol
    name = nsight_spelling(demangle(symbol))
    if base == "demangled":
        return name
    changed = 1
    while changed:
        name, changed = re.subn(r"<[^<>]*>|\([^()]*\)", "", name)
    return re.split(r"[ :]", name.strip())[-1]


class Request(NamedTuple):
    journal: str = ""
    kernel: str = ""  # a name, or regex: and a pattern
    name_base: str = "function"
    skip_before_match: int = 0
    skip: int = 0
    limit: int = 0  # 0 sets none
    devices: tuple[int, ...] = ()
    from_start: bool = True
    obey_program: bool = True  # its cudaProfilerStart and cudaProfilerStop
    flush: bool = True

    def as_variables(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(self._asdict())}

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Request | None:
        return cls(**json.loads(environment[VARIABLE])) if environment.get(VARIABLE) else None

    def matches(self, symbol: str) -> bool:
        if not self.kernel:
            return True
        name = kernel_name(symbol, self.name_base)
        if self.kernel.startswith("regex:"):
            return bool(re.search(self.kernel.removeprefix("regex:"), name))
        return name == self.kernel


class Selection:
    """Is asked about each launch of a process, in the order of submission."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._seen = self._matched = 0

    def wants(self, symbol: str, device: int, switched_on: bool | None) -> bool:
        request = self._request
        if switched_on is None or not request.obey_program:
            switched_on = request.from_start
        if not switched_on:
            return False
        self._seen += 1
        if self._seen <= request.skip_before_match or not request.matches(symbol):
            return False
        if request.devices and device not in request.devices:
            return False
        self._matched += 1
        return request.skip < self._matched and (not request.limit or self._matched <= request.skip + request.limit)
