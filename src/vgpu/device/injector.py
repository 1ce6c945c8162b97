"""How a program meets the faults that `vgpu fault` puts into its GPU, and the Xid events that its own faults leave."""

from __future__ import annotations

import struct
import time
from typing import TYPE_CHECKING

from vgpu.device.memory.address_space import view
from vgpu.device.status import DeviceError, Status
from vgpu.machine.faults import THROTTLED_SPEED, Armed, GpuFaults

if TYPE_CHECKING:
    from vgpu.device.context import Context
    from vgpu.device.gpu import Gpu
    from vgpu.device.work.copies import Copy
    from vgpu.engine.launch import Launch

_FATAL = {
    "ecc": (Status.ECC_UNCORRECTABLE, "an uncorrectable ECC error was injected"),
    "lost": (Status.LAUNCH_FAILURE, "the GPU has fallen off the bus"),
}
_XID_OF_STATUS = {
    Status.ILLEGAL_ADDRESS: 31,
    Status.MISALIGNED_ADDRESS: 13,
    Status.ILLEGAL_INSTRUCTION: 13,
    Status.ASSERT: 43,
    Status.LAUNCH_FAILURE: 43,
    Status.LAUNCH_TIMEOUT: 8,
}
_HANG_POLL_SECONDS = 0.02


class Health:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._index = gpu.index
        self._machine = gpu.system.machine
        self._membership = gpu.system.membership
        self._healthy_generation = -1  # of the machine's faults, when none could touch a kernel

    @property
    def faults(self) -> GpuFaults:
        return self._machine.faults().gpus[self._index]

    def check(self, context: Context) -> None:
        """Fails a context that was there when a fatal fault struck."""
        faults = self.faults
        if not context.fault and (
            faults.lost or (context.active and faults.fatal_count != context.fatal_faults_before)
        ):
            status, reason = _FATAL["lost" if faults.lost else faults.fatal]
            context.abort(status, f"GPU {self._index}: {reason} (`vgpu fault show` lists the faults).")

    def log_failure(self, status: Status) -> None:
        if status in _XID_OF_STATUS:
            with self._machine.change_faults() as faults:
                process = f"pid={self._membership.pid}, name={self._membership.name.rpartition('/')[2]!a:.40}"
                faults.xid(self._index, _XID_OF_STATUS[status], process.replace("'", ""))

    def before_allocation(self) -> None:
        if "allocation" not in self.faults.armed:
            return
        with self._machine.change_faults() as faults:
            record = faults.gpus[self._index]
            armed = record.armed.get("allocation")
            fails = armed and armed["after"] == 0 and record.use_up("allocation")
            if armed and not fails:
                armed["after"] -= 1
        if fails:
            raise DeviceError(
                Status.OUT_OF_MEMORY, "this allocation fails because of `vgpu fault arm`.", tell_user=True
            )

    def run_kernel(self, context: Context, launch: Launch) -> None:
        engine = self._gpu.engine
        generation = self._machine.table.generation
        if generation == self._healthy_generation:
            return engine.run(launch)
        faults = self.faults
        if not (faults.armed or faults.throttles or faults.lost or faults.fatal_count):
            self._healthy_generation = generation
        self._before_kernel(context)
        start = time.monotonic()
        engine.run(launch)
        self._after_kernel(launch.parameters, time.monotonic() - start)

    def _before_kernel(self, context: Context) -> None:
        if self.faults.armed:
            if error := self._take("ecc"):
                with self._machine.change_faults() as faults:
                    faults.ecc_error(self._index, error["kind"])
            last_reset = self.faults.reset_time
            if hang := self._take("hang"):
                self._hang(hang["seconds"], last_reset)
        context.check()

    def _after_kernel(self, parameters: bytes, seconds: float) -> None:
        faults = self.faults
        if faults.throttles and faults.throttle_reasons():
            time.sleep(seconds / THROTTLED_SPEED - seconds)
        if faults.armed.get("bitflip", {}).get("on") == "kernel":
            pointers = (word for (word,) in struct.iter_unpack("<Q", parameters[: len(parameters) // 8 * 8]))
            targets = dict.fromkeys(filter(None, map(self._gpu.system.memory.find, pointers)))
            self._flip_a_bit([(target.local, target.size) for target in targets if target.local and target.writable])

    def before_copy(self, copy: Copy) -> None:
        faults = self.faults
        if copy.source.on_host == copy.destination.on_host:
            return
        if faults.link_generation or faults.link_width:
            from vgpu.machine.readings import Gpu

            time.sleep(copy.extent.size / Gpu(self._machine, self._index).link_bytes_per_second)
        if faults.armed.get("bitflip", {}).get("on") == "copy" and copy.destination.on_host and copy.source.local:
            self._flip_a_bit(copy.source.local.rows(copy.extent))

    def _take(self, name: str) -> Armed | None:
        """Of all the programs that see an armed fault, one gets it."""
        if name not in self.faults.armed:
            return None
        with self._machine.change_faults() as faults:
            return faults.gpus[self._index].use_up(name)

    def _hang(self, seconds: float | None, last_reset: float) -> None:
        start = time.monotonic()
        while self.faults.reset_time == last_reset and (seconds is None or time.monotonic() < start + seconds):
            time.sleep(_HANG_POLL_SECONDS)
        raise DeviceError(Status.LAUNCH_TIMEOUT, "it hung because of `vgpu fault arm --hang`.")

    def _flip_a_bit(self, spans: list[tuple[int, int]]) -> None:
        import random

        spans = [(start, size) for start, size in spans if size]
        if spans and (flip := self._take("bitflip")):
            chooser = random.Random(f"{flip['seed']} {flip['count']}")
            start, size = chooser.choice(spans)
            byte, bit = divmod(chooser.randrange(8 * size), 8)
            view(start + byte, 1)[0] ^= 1 << bit
