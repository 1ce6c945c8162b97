"""What `vgpu fault` prints."""

from collections.abc import Iterator

from vgpu.machine.faults import ECC_KINDS
from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu


def as_document(machine: Machine, indices: list[int]) -> dict[str, object]:
    return {"version": 1, "gpus": [_fields(Gpu(machine, index)) for index in indices]}


def as_lines(machine: Machine, indices: list[int]) -> Iterator[str]:
    for index in indices:
        gpu = Gpu(machine, index)
        yield f"GPU {index}: {'; '.join(_phrases(gpu)) or 'no faults'}"


def _xids(gpu: Gpu) -> list[int]:
    events = gpu.machine.faults().events
    return [
        event.xid for event in events if event.gpu == gpu.index and event.xid and event.time > gpu.faults.reset_time
    ]


def _fields(gpu: Gpu) -> dict[str, object]:
    faults = gpu.faults
    return {
        "index": gpu.index,
        "lost": faults.lost,
        "ecc": {
            kind: {"volatile": faults.ecc_count(kind), "aggregate": faults.ecc_count(kind, aggregate=True)}
            for kind in ECC_KINDS
        },
        "pcie": faults.pcie,
        "link": {"generation": gpu.link_generation, "width": gpu.link_width},
        "throttle": sorted(gpu.throttle_reasons),
        "xids": _xids(gpu),
        "armed": faults.armed,
    }


def _phrases(gpu: Gpu) -> Iterator[str]:
    faults = gpu.faults
    if faults.lost:
        yield "lost"
    for kind in ECC_KINDS:
        recent, lifetime = faults.ecc_count(kind), faults.ecc_count(kind, aggregate=True)
        if recent or lifetime:
            yield f"{recent} {kind} ECC errors ({lifetime} in its lifetime)"
    for counter, count in faults.pcie.items():
        yield f"{count} PCIe {counter} errors"
    if faults.link_generation or faults.link_width:
        yield f"link at Gen{gpu.link_generation} x{gpu.link_width}"
    if gpu.throttle_reasons:
        yield f"throttled by {', '.join(sorted(gpu.throttle_reasons))}"
    if xids := _xids(gpu):
        yield f"Xid {', '.join(map(str, dict.fromkeys(xids)))}"
    for name, details in faults.armed.items():
        yield f"armed: {name} ({', '.join(f'{key} {value}' for key, value in details.items() if value is not None)})"
