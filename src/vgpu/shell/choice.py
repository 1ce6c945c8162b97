"""Which machine a command acts on."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import TYPE_CHECKING

from vgpu import settings
from vgpu.errors import VgpuError
from vgpu.machine import folder
from vgpu.machine.folder import FREE_GPU_VARIABLE, MACHINE_KEYS, MACHINE_VARIABLE
from vgpu.settings import Resolved, Settings

if TYPE_CHECKING:
    from vgpu.machine.machine import Machine


def machine_of_run(resolved: Resolved, name: str | None = None) -> tuple[Settings, dict[str, str]]:
    """The settings for a program, and the variables that put it on its machine.

    It joins the named machine, the one that it is started in, or the one of `vgpu serve`, unless it asks for other
    GPUs or versions. Otherwise it gets a machine of its own, which opens no file until a process needs it.
    """
    wanted, is_free = resolved.settings, "gpu" not in resolved.sources
    inherited = os.environ.get(MACHINE_VARIABLE)
    if inherited and not name and _same_machine(wanted, settings.from_environment()):
        return wanted, _variables(inherited, is_free and bool(os.environ.get(FREE_GPU_VARIABLE)))
    try:
        served = None if inherited or not os.path.exists(folder.path_of(folder.SERVED)) else folder.SERVED
        path = folder.new_path("run")
    except VgpuError as error:
        if name:
            raise
        _note(wanted, f"{error} Until then, each process has the GPUs to itself.")
        served, path = None, ""
    machine = named_machine(name, resolved) if name else served and _matching(served, resolved)
    if machine:
        _note(wanted, f"running on the machine '{folder.name_of(machine.path)}'.")
        return machine.applied_to(wanted), _variables(machine.path, False)
    return wanted, _variables(path, is_free)


def _variables(path: str, gpu_is_free: bool) -> dict[str, str]:
    return {MACHINE_VARIABLE: path, FREE_GPU_VARIABLE: "1" if gpu_is_free else ""}


def named_machine(name: str, resolved: Resolved) -> Machine:
    machine = _open(name)
    if machine is None:
        names = ", ".join(map(folder.name_of, folder.running())) or "none"
        raise VgpuError(f"no machine named '{name}' is up (those that are: {names}). `vgpu serve` starts one.")
    if not _fits(machine, resolved):
        has = machine.settings
        raise VgpuError(
            f"the machine '{name}' has {has.count} x {has.gpu} with CUDA {has.cuda_version}, driver "
            f"{has.driver_version} and ROCm {has.rocm_version}, which is not what the settings ask for."
        )
    return machine


def find_machines(resolved: Resolved, name: str | None) -> list[Machine]:
    """The named machine, or the one that this command is in, or the one of `vgpu serve`, or else all that are up.

    Where the settings name GPUs or versions, a machine with others does not count.
    """
    from vgpu.machine.machine import machine_for

    if name:
        return [named_machine(name, resolved)]
    if os.environ.get(MACHINE_VARIABLE):
        machine = machine_for(settings.from_environment())
        return [machine] if machine.path and _fits(machine, resolved) else []
    try:
        names = [folder.name_of(path) for path in folder.running()]
    except VgpuError:
        return []  # where no machine can be kept, none is up
    found = {name: match for name in names if (match := _matching(name, resolved))}
    if folder.SERVED in found:
        return [found[folder.SERVED]]
    if len(found) == 1:
        _note(resolved.settings, f"using the one machine that is up, '{next(iter(found))}'.")
    return list(found.values())


def machine_to_read(resolved: Resolved, name: str | None) -> Machine:
    """Where no one machine is meant, an idle one with the GPUs of the settings."""
    from vgpu.machine.machine import Machine

    machines = find_machines(resolved, name)
    if len(machines) == 1:
        return machines[0]
    if machines:
        _note(resolved.settings, f"showing an idle machine. {_several(machines)}")
    return Machine("", resolved.settings)


def machine_to_change(name: str | None) -> Machine:
    machines = find_machines(Resolved(Settings(), {}, None, ""), name)
    if not machines:
        raise VgpuError("no machine is up. Run this inside `vgpu shell`, or start `vgpu serve` first.")
    if len(machines) > 1:
        raise VgpuError(_several(machines))
    return machines[0]


def _several(machines: list[Machine]) -> str:
    names = ", ".join(folder.name_of(machine.path) for machine in machines)
    return f"Several machines are up: choose one of {names} with --machine."


def _open(name: str) -> Machine | None:
    from vgpu.machine.machine import Machine

    path = folder.path_of(name)
    with contextlib.suppress(FileNotFoundError):
        if path in folder.running() and os.path.getsize(path):
            return Machine(path)
    return None


def _matching(name: str, resolved: Resolved) -> Machine | None:
    machine = _open(name)
    return machine if machine and _fits(machine, resolved) else None


def _fits(machine: Machine, resolved: Resolved) -> bool:
    asked = (key for key in MACHINE_KEYS if key in resolved.sources)
    return all(getattr(machine.settings, key) == getattr(resolved.settings, key) for key in asked)


def _same_machine(first: Settings, second: Settings) -> bool:
    return all(getattr(first, key) == getattr(second, key) for key in MACHINE_KEYS)


def _note(current: Settings, text: str) -> None:
    if not current.quiet:
        print(f"vgpu: {text}", file=sys.stderr)
