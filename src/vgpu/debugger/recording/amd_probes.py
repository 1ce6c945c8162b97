"""Lowers AMD code as usual, but logs lines, calls and vector registers."""

from __future__ import annotations

from vgpu.amdgpu.code_object import KernelInfo
from vgpu.amdgpu.decoder import Instruction
from vgpu.amdgpu.isa import ACCUMULATOR, VECTOR
from vgpu.amdgpu.lowering import KernelLowering
from vgpu.amdgpu.module import AmdModule
from vgpu.amdgpu.wave import Wave
from vgpu.debugger.recording.log import Kind
from vgpu.debugger.recording.probes import Probes
from vgpu.debugger.recording.sites import Activation, Site
from vgpu.ir.code_module import CodeModule
from vgpu.ir.module import Source, Target
from vgpu.ir.nodes import Kernel
from vgpu.ir.values import Value

_MARKED = ("s_barrier", "s_swappc", "s_trap")
_IGNORE_EXEC = ("v_writelane", "v_mfma", "v_smfmac", "v_wmma")


def lower(module: CodeModule, name: str, target: Target) -> Kernel:
    assert isinstance(module, AmdModule)
    return _Lowering(module, module.kernel(name), target).run()


class _Lowering(KernelLowering):
    def __init__(self, module: AmdModule, info: KernelInfo, target: Target) -> None:
        super().__init__(module, info, target)
        self._probes = Probes()
        self._latest: dict[Wave, tuple[Site, object]] = {}  # each with what tells whether the line has begun anew

    def run(self) -> Kernel:
        return self._probes.finish(super().run())

    def _lower_routine(self, wave: Wave) -> None:
        builder, address = wave.builder, wave.frame.routine.entry
        source = Source("", address, self.module.lines_at(address))
        self._probes.begin_function(builder)
        site = self._probes.enter(builder, Activation(builder.function.name, None, source.lines, {}), source, None)
        self._latest[wave] = site, None
        self._log_written(wave, site, wave.running)  # what the hardware has set
        super()._lower_routine(wave)

    def _lower_instruction(self, wave: Wave, i: Instruction) -> None:
        probes, builder = self._probes, wave.builder
        site, begun = self._latest[wave]
        lines = self.module.lines_at(i.address) or site.source.lines  # the compiler gives some code no line
        site = Site(site.activation, Source(i.name, i.address, lines), site.run + (i.address in wave.frame.code))
        # EXEC may bring other lanes to the same line.
        line = lines, site.run, wave.exec.node
        self._latest[wave] = site, line
        if line != begun:
            probes.mark(builder, site, Kind.LINE, wave.running)
        if i.name.startswith(_MARKED):
            probes.mark(builder, site, Kind.MARK, wave.running)
        elif i.name == "s_endpgm":
            probes.mark(builder, site, Kind.EXIT)
        block, known, running = builder.block, len(builder.block.instructions), wave.running
        earlier, wave.written = wave.written, set()
        super()._lower_instruction(wave, i)
        for source in block.instructions[known:]:
            probes.at(site, source)
        self._log_written(wave, site, None if i.name.startswith(_IGNORE_EXEC) else running)
        wave.written |= earlier

    def _log_written(self, wave: Wave, site: Site, lanes: Value | None) -> None:
        for register in sorted(wave.written):
            name = f"a{register - ACCUMULATOR}" if register >= ACCUMULATOR else f"v{register - VECTOR}"
            self._probes.register(wave.builder, site, name, wave.word(register), lanes)
