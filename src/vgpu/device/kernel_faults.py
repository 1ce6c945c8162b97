"""Faults that a service raises in the kernel that called it."""

from vgpu.engine.launch import KernelFault


class AssertionFailed(KernelFault):
    pass


class BadHeapFree(KernelFault):
    pass
