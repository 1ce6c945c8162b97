"""Chooses the PTX to run from a fatbin: that of the very architecture whose code the card would run.

Host code often knows which architecture that is, and lays data out for it. PTX of another one may then compute
something else, so it runs only on request.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from vgpu.errors import VgpuError
from vgpu.ptx import cubin
from vgpu.ptx.fatbin import CUBIN, PTX, Entry, describe

# A GPU of each capability, to suggest or to pick.
EXAMPLE_GPUS = {
    capability: f"nvidia/{name}"
    for capability, name in {
        70: "v100", 75: "t4", 80: "a100", 86: "rtx3090", 89: "l4", 90: "h100", 100: "b200", 103: "b300", 110: "thor",
        120: "rtx5090", 121: "gb10",
    }.items()
}  # fmt: skip

_TARGET = re.compile(r"^\s*\.target\s+sm_(\d+)([af]?)", re.MULTILINE)
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}
_SPECIFICITY = {"": 0, "f": 1, "a": 2}


class NoCodeForDevice(VgpuError):
    """None of a module's code can run on this GPU."""


class Request(NamedTuple):
    capability: int
    nearest: bool = False  # PTX of another architecture will do
    without_machine_code: bool = False  # the card is told to pass over it, by CUDA_FORCE_PTX_JIT


class DeviceCode(NamedTuple):
    texts: list[str]  # PTX, to be linked if there are several
    cubin: Entry | None  # the machine code that the card would run, if there is any


class Target(NamedTuple):
    number: int
    suffix: str = ""

    def runs_on(self, capability: int) -> bool:
        """Plain targets run on all later GPUs, `f` targets within their family, and `a` targets on that GPU alone."""
        if self.suffix == "a":
            return self.number == capability
        return _in_family(self.number, capability) if self.suffix == "f" else self.number <= capability

    @property
    def rank(self) -> tuple[int, int]:
        """Of the code that it can run, a card takes the highest."""
        return self.number, _SPECIFICITY[self.suffix]

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}"


def target_of(ptx: str) -> Target:
    """Without a target it fits every GPU, and the parser will say what is wrong with it."""
    found = _TARGET.search(ptx)
    return Target(int(found[1]), found[2]) if found else Target(0)


def _in_family(architecture: int, capability: int) -> bool:
    return architecture // 10 == capability // 10 and architecture <= capability


def _built_for(entry: Entry) -> Target:
    return Target(entry.architecture, next((name for name, flag in _SUFFIX_FLAGS.items() if entry.flags & flag), ""))


def cubin_for(available: Sequence[Entry], capability: int) -> Entry | None:
    cubins = (entry for entry in available if entry.kind == CUBIN and _in_family(entry.architecture, capability))
    fitting = [entry for entry in cubins if _built_for(entry).runs_on(capability)]
    return max(fitting, key=lambda entry: _built_for(entry).rank, default=None)


def _ptx_in(available: Sequence[Entry], architecture: int) -> dict[Target, str]:
    """Unpacking is slow, so it is done for one architecture at a time."""
    entries = (entry for entry in available if entry.kind == PTX and entry.architecture == architecture)
    texts = (entry.text() for entry in entries)
    return {target_of(text): text for text in texts if text}


def _ptx_architectures(available: Sequence[Entry]) -> list[int]:
    return sorted({entry.architecture for entry in available if entry.kind == PTX}, reverse=True)


def _source_of(machine_code: Entry, data: bytes) -> Target:
    """The target of the PTX that it was made from."""
    return _built_for(machine_code)._replace(number=cubin.virtual_architecture(data) or machine_code.architecture)


def _exact(available: Sequence[Entry], capability: int, machine_code: Entry | None) -> list[str]:
    if machine_code:
        data = machine_code.unpacked()
        source = _source_of(machine_code, data)
        text = _ptx_in(available, source.number).get(source)
        return [text] if text else cubin.embedded_ptx(data)
    for architecture in _ptx_architectures(available):
        texts = _ptx_in(available, architecture) if architecture <= capability else {}
        if fitting := [target for target in texts if target.runs_on(capability)]:
            return [texts[max(fitting, key=lambda target: target.rank)]]
    return []


def _nearest(available: Sequence[Entry], capability: int) -> list[str]:
    """The older of two that are as near, and plain PTX before that with another GPU's extensions."""
    for architecture in sorted(_ptx_architectures(available), key=lambda each: (abs(each - capability), each)):
        if texts := _ptx_in(available, architecture):
            return [texts[min(texts, key=lambda target: target.rank)]]
    return []


def find(available: Sequence[Entry], request: Request) -> DeviceCode | None:
    machine_code = cubin_for(available, request.capability)
    texts = _exact(available, request.capability, None) if request.without_machine_code else []
    texts = texts or _exact(available, request.capability, machine_code)
    if not texts and request.nearest:
        texts = _nearest(available, request.capability)
    return DeviceCode(texts, machine_code) if texts else None


def choose(available: Sequence[Entry], request: Request) -> DeviceCode:
    if code := find(available, request):
        return code
    raise NoCodeForDevice(_why_nothing_runs(available, request.capability))


def matching_capability(modules: Sequence[Sequence[Entry]], capability: int) -> int | None:
    """This one if it will do, or else one on which the card would run the PTX of all these modules."""
    with_ptx = [entries for entries in modules if _ptx_architectures(entries)]
    architectures = {architecture for entries in with_ptx for architecture in _ptx_architectures(entries)}

    def distances(candidate: int) -> tuple[int, int]:
        return min((abs(candidate - each) for each in architectures), default=0), abs(candidate - capability)

    candidates = (capability, *sorted(EXAMPLE_GPUS, key=distances))
    return next((each for each in candidates if all(find(entries, Request(each)) for entries in with_ptx)), None)


def _why_nothing_runs(available: Sequence[Entry], capability: int) -> str:
    has = f"the program has {describe(available)}"
    machine_code = cubin_for(available, capability)
    source = _source_of(machine_code, machine_code.unpacked()) if machine_code else Target(capability)
    rebuild = (
        f"build it with PTX (nvcc: NVCC_APPEND_FLAGS='-gencode arch=compute_{source},code=compute_{source}'; "
        f"clang: --offload-arch=sm_{source} --cuda-include-ptx=all; CMake: an architecture without -real)"
    )
    if not _ptx_architectures(available):
        return f"{has}, and no PTX, which is what vgpu runs. To run it, {rebuild}."
    this_gpu = f"this GPU, of capability {capability / 10}"
    if machine_code:
        problem = f"{this_gpu}, would run the code for compute_{source}, and vgpu needs that as PTX"
    else:
        problem = f"none of it runs on {this_gpu}"
    matching = matching_capability([available], capability)
    other_gpu = f"Choose a GPU that matches (--gpu {EXAMPLE_GPUS[matching]}), or " if matching else "To run it, "
    return (
        f"{has}; {problem}. {other_gpu}{rebuild}. With --ptx nearest, vgpu runs the nearest PTX all the same, "
        "which can give wrong answers if the host's code expects the other architecture."
    )
