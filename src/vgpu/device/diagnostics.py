"""Explains faults: what was touched, by whom, and where that memory came from."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from vgpu.device.kernel_faults import AssertionFailed, BadHeapFree
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.pieces import NOW, Piece, When
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.engine.launch import KernelFault
from vgpu.errors import InvalidCode, Unsupported, VgpuError
from vgpu.findings.demangle import demangle
from vgpu.findings.finding import Finding, Location
from vgpu.findings.records import Cause
from vgpu.messages import internal_error, say, say_once
from vgpu.runtime.codes import TENSOR_SLICE_COLUMNS, FaultKind

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite
    from vgpu.device.system_state import SystemState

NULL_PAGE = 1 << 16

# What a card reports for each.
STATUS_OF_FAULT = {
    FaultKind.BAD_ADDRESS: Status.ILLEGAL_ADDRESS,
    FaultKind.MISALIGNED: Status.MISALIGNED_ADDRESS,
    FaultKind.READ_ONLY: Status.ILLEGAL_ADDRESS,
    FaultKind.TRAP: Status.LAUNCH_FAILURE,
    FaultKind.ILLEGAL: Status.ILLEGAL_INSTRUCTION,
    FaultKind.STACK_OVERFLOW: Status.ILLEGAL_ADDRESS,
    FaultKind.DEADLOCK: Status.LAUNCH_TIMEOUT,
    FaultKind.STEP_LIMIT: Status.LAUNCH_TIMEOUT,
    FaultKind.CANCELLED: Status.LAUNCH_FAILURE,
    FaultKind.OUT_OF_MEMORY: Status.LAUNCH_FAILURE,
    FaultKind.UNSUPPORTED: Status.ILLEGAL_INSTRUCTION,
    FaultKind.TENSOR_BOUNDS: Status.ILLEGAL_INSTRUCTION,
    FaultKind.TENSOR_LEAK: Status.TENSOR_MEMORY_LEAK,
}
# A card would not stop a kernel for these, so unless one is a finding, its work counts as not done.
CAUSE_OF_FAULT = {
    FaultKind.DEADLOCK: Cause.STUCK,
    FaultKind.STEP_LIMIT: Cause.STEP_LIMIT,
    FaultKind.CANCELLED: Cause.HOST,
    FaultKind.OUT_OF_MEMORY: Cause.HOST,
    FaultKind.UNSUPPORTED: Cause.UNSUPPORTED,
}
KIND_OF_FAULT = {
    FaultKind.TRAP: "aborted",
    FaultKind.ILLEGAL: "aborted",
    FaultKind.STACK_OVERFLOW: "aborted",
    FaultKind.TENSOR_LEAK: "aborted",
    FaultKind.DEADLOCK: "deadlock",
}
PLAIN_WORDS = {
    FaultKind.TRAP: "it executed a trap",
    FaultKind.ILLEGAL: "it executed an illegal instruction",
    FaultKind.STACK_OVERFLOW: "its stack overflowed; raise cudaLimitStackSize if this depth is meant",
    FaultKind.DEADLOCK: "it can never go on",
    FaultKind.STEP_LIMIT: "it ran past --max-steps",
    FaultKind.CANCELLED: "it was cancelled",
    FaultKind.OUT_OF_MEMORY: "this machine has too little memory for the threads that must run at once",
    FaultKind.UNSUPPORTED: "it reached something that vgpu does not support",
    FaultKind.TENSOR_LEAK: "its block ended with no tcgen05.dealloc for the tensor memory that it allocated here",
}


class ExplainedFault(KernelFault):
    """One that comes with its finding."""

    def __init__(self, kind: FaultKind, finding: Finding) -> None:
        super().__init__(kind)
        self.finding = finding


class Verdict(NamedTuple):
    kind: str
    where: str  # completes "the address is ..."
    allocation: Allocation | Piece | None = None
    reached: Piece | None = None  # another, in which a stray access has landed


def describe(allocation: Allocation | Piece) -> str:
    if isinstance(allocation, Piece):
        return f"a {allocation.size}-byte {allocation.noun} at {allocation.address:#x}"
    if allocation.name:
        return f"the {allocation.size}-byte variable {demangle(allocation.name)}"
    return f"a {allocation.size}-byte allocation of {allocation.kind.value} at {allocation.address:#x}"


def history(system: SystemState, allocation: Allocation | Piece | None, freed: bool = True) -> list[Location]:
    """Where an allocation was made and, if that is wanted and it is gone or going, freed."""
    sites = [("allocated", allocation.site), ("freed", allocation.free_site if freed else None)] if allocation else []
    return [system.symbols.location(role, site) for role, site in sites if site]


def stray_history(system: SystemState, own: Allocation | Piece, reached: Allocation | Piece) -> list[Location]:
    sites = [("the pointer's own was allocated", own.site), ("the one reached was allocated", reached.site)]
    return [system.symbols.location(role, site) for role, site in sites if site]


def launch_in_python(system: SystemState, site: CallSite, role: str = "launched") -> list[Location]:
    """A kernel's own lines are no guide to the Python that launched it."""
    return [system.symbols.location(role, site)] if site.python_stack else []


def _places(system: SystemState, verdict: Verdict) -> list[Location]:
    if verdict.allocation and verdict.reached:
        return stray_history(system, verdict.allocation, verdict.reached)
    # The host runs ahead, so it may or may not have begun to free what was live for the work in question.
    return history(system, verdict.allocation, freed=verdict.kind in ("use-after-free", "invalid-free"))


def _inside(address: int, allocation: Allocation | Piece) -> str:
    return f"{address - allocation.address} bytes into {describe(allocation)}"


def _distance(address: int, allocation: Allocation | Piece) -> int:
    return address - allocation.end if address >= allocation.end else allocation.address - address


def _outside(address: int, allocation: Allocation | Piece) -> str:
    side = "past the end" if address >= allocation.end else "before the start"
    return f"{_distance(address, allocation)} bytes {side} of {describe(allocation)}"


def _overrun(address: int, size: int, allocation: Allocation | Piece) -> Verdict:
    where = f"{_inside(address, allocation)}, so it overruns by {address + size - allocation.end}"
    return Verdict("out-of-bounds", where, allocation)


def _judge_by_pieces(system: SystemState, address: int, size: int, when: When, pointer: int) -> Verdict | None:
    """None if the pieces of pools are not to blame."""
    pieces = system.memory.pieces
    own, reached = (pieces.at(at, when) if pieces.are_kept_to(at, when) else None for at in (pointer, address))
    if own and own is not reached:
        landing = f", and {_inside(address, reached)}" if reached else ""
        return Verdict("out-of-bounds", _outside(address, own) + landing, own, reached)
    if reached:
        return None if reached.holds(address, size) else _overrun(address, size, reached)
    # If a live piece starts where the freed one did, an old pointer would look valid: this is that one's overrun.
    freed = pieces.last_freed(address, when)
    if freed and (freed.holds(pointer) or not pieces.at(freed.address, when)):
        return Verdict("use-after-free", f"{_inside(address, freed)}, which has gone back to its pool", freed)
    if nearest := min(pieces.around(address, when), key=lambda piece: _distance(address, piece), default=None):
        return Verdict("out-of-bounds", _outside(address, nearest), nearest)
    if pieces.are_kept_to(address, when):
        return Verdict("out-of-bounds", "in a pool's memory that is not handed out")
    return None


def judge_address(
    system: SystemState, address: int, size: int, gpu: Gpu | None = None, when: When = NOW, pointer: int = 0
) -> Verdict:
    """Says why a range of global memory cannot be used. `pointer` is what the address was made from, if known."""
    memory = system.memory
    if verdict := _judge_by_pieces(system, address, size, when, pointer):
        return verdict
    if live := memory.find(address):
        if address + size > live.end:
            return _overrun(address, size, live)
        if live.dormant:
            how = "was freed" if live.free_site else "no launch of its graph has allocated yet"
            return Verdict("use-after-free", f"{_inside(address, live)}, which {how}", live)
        if gpu and not live.is_visible_to(gpu):
            owner = "in a pool of the host's" if live.kind is Kind.PINNED else f"on GPU {live.context.gpu.ordinal}"
            call = "cudaMemPoolSetAccess" if live.pool else "cudaDeviceEnablePeerAccess"
            where = f"{owner}, and GPU {gpu.ordinal} has not been given access (see {call})"
            return Verdict("out-of-bounds", f"{_inside(address, live)} {where}", live)
        reason = "is read-only" if live.local else "is a kind of mapping that vgpu can copy, but not show to kernels"
        return Verdict("out-of-bounds", f"{_inside(address, live)}, which {reason}", live)
    if freed := memory.find_freed(address):
        how = "was freed" if freed.free_site else "went with its context or module"
        return Verdict("use-after-free", f"{_inside(address, freed)}, which {how}", freed)
    if address < NULL_PAGE:
        return Verdict("out-of-bounds", "a null pointer" + (f" plus {address}" if address else ""))
    nearest = min(memory.neighbours(address), key=lambda each: _distance(address, each), default=None)
    if nearest and (address in memory.space or _distance(address, nearest) < max(nearest.size, NULL_PAGE)):
        return Verdict("out-of-bounds", _outside(address, nearest), nearest)
    return Verdict("out-of-bounds", "in no allocation: it may be a plain host pointer, or one that was never set")


def _judge_access(system: SystemState, gpu: Gpu, fault: KernelFault) -> Verdict:
    in_allocations, when = fault.space in ("global", "constant", ""), When(*fault.moments)
    if fault.kind is FaultKind.MISALIGNED:
        holder = system.memory.pieces.at(fault.address, when) or system.memory.find(fault.address)
        allocation = holder if in_allocations else None
        inside = f"; it is {_inside(fault.address, allocation)}" if allocation else ""
        return Verdict("misaligned", f"not a multiple of {fault.size}{inside}", allocation)
    if in_allocations:
        return judge_address(system, fault.address, fault.size, gpu, when, fault.pointer)
    owner = "block" if fault.space == "shared" else "thread"
    return Verdict("out-of-bounds", f"outside the {owner}'s {fault.limit} bytes of {fault.space} memory")


def _stray_columns(fault: KernelFault) -> str:
    runs = re.finditer("1+", f"{fault.limit:b}"[::-1])
    owned = [f"{run.start() * TENSOR_SLICE_COLUMNS} to {run.end() * TENSOR_SLICE_COLUMNS - 1}" for run in runs]
    last = fault.address + fault.size - 1
    return f"It uses columns {fault.address} to {last}, and the block has allocated {', '.join(owned) or 'none'}"


def _judge_free(system: SystemState, address: int) -> Verdict:
    found = system.memory.find(address) or system.memory.find_freed(address)
    if not found:
        where = "in no allocation of the GPU's"
    elif found.address != address:
        where = f"{_inside(address, found)}, not at its start"
    elif found.free_site or system.memory.find(address) is not found:
        where = f"{describe(found)}, which was freed before"
    else:
        where = f"{describe(found)}, which {_FREED_BY.get(found.kind, 'this call cannot free')}"
    return Verdict("invalid-free", where, found)


_FREED_BY = {
    Kind.DEVICE: "only the call for device memory frees",
    Kind.PINNED: "only the call for pinned memory frees",
    Kind.REGISTERED: "must be unregistered instead",
    Kind.HEAP: "only a kernel can free",
}


def _details(address: int, allocation: Allocation | Piece | None) -> dict[str, object]:
    about = allocation and {
        "address": allocation.address,
        "size": allocation.size,
        "kind": allocation.noun if isinstance(allocation, Piece) else allocation.kind.name.lower(),
    }
    return {"address": address, "allocation": about}


def _kernel_finding(system: SystemState, gpu: Gpu, kernel: str, fault: KernelFault) -> Finding:
    """The kind is empty for a fault that is not one of the kinds of finding."""
    who = f"kernel {kernel}, block {fault.block}, thread {fault.thread}"
    role = fault.access or "stopped"
    if isinstance(fault, BadHeapFree):
        verdict = _judge_free(system, fault.address)
        message, role = f"{who}, freed {fault.address:#x}.\n  That is {verdict.where}.", "freed"
    elif fault.kind is FaultKind.TENSOR_BOUNDS:
        verdict = Verdict("out-of-bounds", "")
        message = f"{fault.access} of tensor memory in {who}.\n  {_stray_columns(fault)}."
    elif fault.kind in PLAIN_WORDS:
        verdict = Verdict(KIND_OF_FAULT.get(fault.kind, ""), "")
        message = f"{who}, stopped: {fault.detail or PLAIN_WORDS[fault.kind]}."
    else:
        verdict = _judge_access(system, gpu, fault)
        access = f"{fault.size}-byte {fault.access or 'access'} of {fault.space or 'global'} memory"
        message = f"{access} in {who}.\n  Address {fault.address:#x} is {verdict.where}."
    locations = [Location.in_kernel(role, fault.source), *_places(system, verdict)]
    details = {"block": fault.block, "thread": fault.thread, **_details(fault.address, verdict.allocation)}
    return Finding(verdict.kind, message, kernel, locations, details)


def _explain_fault(system: SystemState, gpu: Gpu, site: CallSite, kernel: str, fault: KernelFault) -> Status:
    findings = system.findings
    finding = fault.finding if isinstance(fault, ExplainedFault) else _kernel_finding(system, gpu, kernel, fault)
    finding = finding.with_context(launch_in_python(system, site))
    is_assertion = isinstance(fault, AssertionFailed)
    status = Status.ASSERT if is_assertion else STATUS_OF_FAULT[fault.kind]
    if finding.kind == "aborted" and "aborted" in findings.kinds and system.unread_aborts is not None:
        system.unread_aborts.append((status, finding))
    elif finding.kind in findings.kinds:
        findings.add(finding)
    elif fault.kind in CAUSE_OF_FAULT:
        findings.add_not_run(CAUSE_OF_FAULT[fault.kind], finding.message, kernel, locations=finding.locations)
    elif not is_assertion:  # that has printed the card's own message
        say(finding.describe())
    return status


def _cannot_run(name: str, symbol: str | None, error: Exception) -> str:
    """The layers below name the kernel too, by its symbol."""
    reason = str(error)
    if symbol:
        symbol = re.escape(symbol)
        reason = re.sub(rf"^kernel {symbol} ", "it ", re.sub(rf",? in (kernel )?{symbol}(?![\w$])", "", reason))
    return f"cannot run {name}: {reason}"


def explain_failure(system: SystemState, gpu: Gpu, site: CallSite, symbol: str | None, error: Exception) -> Status:
    """Tells the user why a stream's work failed, and returns the error that the context keeps."""
    kernel = demangle(symbol) if symbol else None
    name = kernel or site.call
    if isinstance(error, KernelFault):
        return _explain_fault(system, gpu, site, name, error)
    if isinstance(error, NotDone):
        cause, message, status = error.cause, f"{name} failed in its stream: {error}", error.status
    elif isinstance(error, DeviceError):
        say_once(f"{name} failed in its stream: {error}")
        return error.status
    elif isinstance(error, InvalidCode):
        cause, message, status = Cause.NO_CODE, _cannot_run(name, symbol, error), Status.INVALID_PTX
    elif isinstance(error, VgpuError):
        cause = Cause.UNSUPPORTED if isinstance(error, Unsupported) else Cause.HOST
        message, status = _cannot_run(name, symbol, error), Status.NOT_SUPPORTED
    else:
        cause, message, status = Cause.INTERNAL_ERROR, internal_error(name, error), Status.UNKNOWN
    system.findings.add_not_run(cause, message, kernel, site.call)
    return status


def _add_host_finding(
    system: SystemState, site: CallSite, role: str, what: str, address: int, verdict: Verdict
) -> None:
    if verdict.kind in system.findings.kinds:
        system.explained_calls.add(site)
        locations = [system.symbols.location(role, site), *_places(system, verdict)]
        message = f"{what}.\n  Address {address:#x} is {verdict.where}."
        system.findings.add(Finding(verdict.kind, message, None, locations, _details(address, verdict.allocation)))


def explain_bad_range(
    system: SystemState, site: CallSite, address: int, size: int, access: str, when: When = NOW
) -> None:
    what = f"{site.call} was asked to {access} {size} bytes"
    _add_host_finding(system, site, access, what, address, judge_address(system, address, size, when=when))


def locate_operand(system: SystemState, site: CallSite, address: int, size: int, written: bool, moment: int) -> int:
    """Where the operand of a computation is in this process."""
    local = system.memory.locate(address, size)
    if not local or system.memory.is_dormant(address) or not system.memory.pieces.allow(address, size, When(moment)):
        explain_bad_range(system, site, address, size, "write" if written else "read", When(moment))
        raise DeviceError(Status.ILLEGAL_ADDRESS, "an operand is not inside an allocation")
    return local


def explain_bad_free(system: SystemState, site: CallSite, address: int) -> None:
    what = f"{site.call} was given a pointer that it cannot free"
    _add_host_finding(system, site, "free attempted", what, address, _judge_free(system, address))
