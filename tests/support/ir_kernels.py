"""Kernels written straight in the IR, so that the engine can be tested at both warp sizes."""

import uuid

from vgpu.ir.attributes import Access, MemoryOrder
from vgpu.ir.function_builder import FunctionBuilder
from vgpu.ir.inspection import after_pass
from vgpu.ir.module import Parameter, Signature
from vgpu.ir.nodes import Function, Kernel
from vgpu.ir.spaces import Space
from vgpu.ir.values import U64

WORD = Access(Space.GLOBAL, 32)
VOLATILE = WORD._replace(order=MemoryOrder.VOLATILE)


class Thread:
    """What a kernel's body is given."""

    def __init__(self, kernel, target, arguments):
        self.kernel = kernel
        self.b = FunctionBuilder(kernel.functions[0], kernel.warp_size)
        self.target = target
        self.arguments = arguments

    def pointer(self, index):
        return self.b.parameter(8 * index, U64)

    def id(self, axis=0):
        return self.b.thread_id(axis, self.target)

    def flat_id(self):
        b, target = self.b, self.target
        return (self.id(2) * b.block_size(1, target) + self.id(1)) * b.block_size(0, target) + self.id(0)

    def word(self, pointer, index):
        return self.pointer(pointer) + (index * 4 if isinstance(index, int) else index.to(U64) * 4)

    def function(self, name, parameter_bits):
        self.kernel.functions.append(Function(name))
        return FunctionBuilder(self.kernel.functions[-1], self.kernel.warp_size, parameter_bits)


class IrModule:
    """A CodeModule with one kernel, which takes `arguments` 64-bit parameters."""

    kernel_names = ("kernel",)
    variables = ()

    def __init__(self, body, arguments, warp_size=32, shared_bytes=0):
        self.digest = uuid.uuid4().hex
        self.function_addresses = {}
        self._body, self._arguments, self._warp_size, self._shared_bytes = body, arguments, warp_size, shared_bytes

    def signature(self, name):
        parameters = tuple(Parameter(8 * index, 8) for index in range(self._arguments))
        return Signature(name, parameters, 8 * self._arguments, self._shared_bytes, 0, self._warp_size)

    def lower(self, name, target):
        kernel = Kernel(name, self._warp_size)
        kernel.functions.append(Function(name))
        kernel.shared_end = self._shared_bytes
        thread = Thread(kernel, target, self._arguments)
        self._body(thread)
        thread.b.exit()
        thread.b.finish()
        after_pass("lower", kernel)
        return kernel
