"""Finds the bugs that a card hides. `docs/checks.md` is the manual and `docs/checks-design.md` the design."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.settings.options import DEFAULT_KINDS

if TYPE_CHECKING:
    from vgpu.device.system import System


def attach(system: System) -> None:
    """Adds what the settings ask for. The faults that a plain run reports need nothing from here."""
    settings = system.settings
    kinds = settings.kinds - {*DEFAULT_KINDS, "index-overflow"}
    if settings.check and "out-of-bounds" in settings.kinds:  # then pointers are followed too
        kinds |= {"out-of-bounds"}
    if "leak" in kinds:
        from vgpu.checks.leaks import Leaks

        system.observers.append(Leaks(system))
    if kinds - {"leak"} or settings.scheduler != "deterministic":
        from vgpu.checks.instrument import KernelChecks
        from vgpu.checks.observer import WorkChecks

        work = WorkChecks(system, kinds - {"leak"})
        system.observers.append(work)
        system.unwritten = work.unwritten if "uninitialized" in kinds else None
        kernels = KernelChecks(work)
        system.supervisors.append(kernels)
        system.instruments.append(kernels)
    _attach_address_checks(system)


def _attach_address_checks(system: System) -> None:
    from vgpu.checks import strays
    from vgpu.checks.index_overflow import IndexChecks

    settings = system.settings
    if (settings.check or settings.race or settings.strict) and settings.kinds >= strays.KINDS:
        accesses = strays.StrayAccesses(system)
        system.supervisors.append(accesses)
        system.instruments.append(accesses)
    if "index-overflow" in settings.kinds:
        indices = IndexChecks(system)
        system.observers.append(indices)
        system.instruments.append(indices)
