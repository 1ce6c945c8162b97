"""What belongs to one program, and the path of its launches."""

from unittest import mock

import vgpu
from vgpu.device.injector import FaultInjector
from vgpu.device.memory import Kind
from vgpu.python.own_process import Simulator
from vgpu.settings import Settings

EMPTY_KERNEL = """
.version 7.0
.target sm_70
.address_size 64
.visible .entry nothing() { ret; }
"""


def first_numbers():
    system = Simulator(Settings()).system
    context = system.primaries[system.gpu(0)]
    allocation = system.memory.allocate(Kind.DEVICE, 64, context, None)
    system.memory.free(allocation)
    handles = system.conditions.create(None).handle, next(system.kernel_made_handles)
    return context.create_stream().serial, allocation.serial, handles


def test_each_program_numbers_its_own_objects():
    assert first_numbers() == first_numbers()


def test_only_a_gpu_with_faults_launches_through_the_injector():
    kernel = vgpu.Gpu().load(EMPTY_KERNEL)["nothing"]
    with mock.patch.object(FaultInjector, "before_kernel") as before_kernel:
        kernel.launch(1, 1)
        before_kernel.assert_not_called()
        with mock.patch.object(FaultInjector, "affects_kernels", return_value=True):
            kernel.launch(1, 1)
        before_kernel.assert_called_once()
