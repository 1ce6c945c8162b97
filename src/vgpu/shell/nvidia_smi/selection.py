"""The GPUs that one call of nvidia-smi is about."""

from vgpu.machine import identity
from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu, find_gpu
from vgpu.shell.nvidia_smi.errors import GPU_LOST, NOT_FOUND, SmiError


class Selection:
    def __init__(self, machine: Machine, names: str | None) -> None:
        self.machine = machine
        self.exit_status = 0
        self.indices = list(range(machine.settings.count))
        if names is not None:
            found = [find_gpu(machine, name) for name in names.split(",")]
            if None in found:
                raise SmiError("No devices were found", NOT_FOUND)
            self.indices = [index for index in self.indices if index in found]

    def read(self) -> list[Gpu]:
        """Those that answer. A lost one gets a line, and sets the exit status."""
        gpus = [Gpu(self.machine, index) for index in self.indices]
        for gpu in gpus:
            if gpu.faults.lost:
                print(
                    f"Unable to determine the device handle for GPU{gpu.index}: {identity.pci_address(gpu.index)}: "
                    "GPU is lost.  Reboot the system to recover this GPU"
                )
                self.exit_status = GPU_LOST
        return [gpu for gpu in gpus if not gpu.faults.lost]
