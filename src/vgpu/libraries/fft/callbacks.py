"""Callbacks in LTO code, through which a transform reads or writes each number.

They are the program's own device code, so they run on the simulator, with its checks. A kernel calls one for each
number, and stages the numbers in an array with no gaps, on which the transform works.
"""

from __future__ import annotations

import math
import os
import struct
from typing import NamedTuple

from vgpu.device.host_symbols import read_mappings
from vgpu.device.work.kernels import KernelWork, Shape, validate
from vgpu.device.work.modules import Function, Image, Module
from vgpu.libraries.operands import Array
from vgpu.ptx import lto
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread

_AXES = 4  # the batch, and up to three of a transform
_THREADS = 128
_PARAMETERS = struct.Struct(f"<4Q{_AXES}Q{_AXES}Q")
_KERNEL = """
typedef unsigned long long Offset;
struct Layout {{ Offset count, sizes[{axes}], strides[{axes}]; }};
__device__ {declaration};
extern "C" __global__ void cufft_callback(void* data, void* info, {number}* staged, Layout layout) {{
  Offset index = (Offset)blockIdx.x * blockDim.x + threadIdx.x, rest = index, offset = 0;
  if (index >= layout.count) return;
  for (int axis = {axes} - 1; axis >= 0; axis--) {{
    offset += rest % layout.sizes[axis] * layout.strides[axis];
    rest /= layout.sizes[axis];
  }}
  {call};
}}
"""
_LOAD = "{number} {name}(void*, Offset, void*, void*)", "staged[index] = {name}(data, offset, info, nullptr)"
_STORE = "void {name}(void*, Offset, {number}, void*, void*)", "{name}(data, offset, staged[index], info, nullptr)"


class Role(NamedTuple):
    stores: bool
    number: str  # the type of an element, in CUDA


ROLES = dict(
    enumerate(Role(stores, number) for stores in (False, True) for number in ("float2", "double2", "float", "double"))
)


class Callback(NamedTuple):
    role: Role
    name: str
    code: bytes
    info: int  # the program's pointer, which each call gets


_kernels: PerProgram[dict[tuple[object, ...], Function]] = PerProgram(dict)


def kernel_for(thread: Thread, callback: Callback) -> Function:
    from vgpu.ptx.module import PtxModule  # most programs that use cuFFT compile nothing

    kernels, context = _kernels.of(thread), thread.context
    key = callback._replace(info=0), context, context.generation
    if key not in kernels:
        names = {"name": callback.name, "number": callback.role.number}
        declaration, call = (text.format(**names) for text in (_STORE if callback.role.stores else _LOAD))
        source = _KERNEL.format(axes=_AXES, number=callback.role.number, declaration=declaration, call=call)
        text = lto.linked_with_source(callback.code, source, thread.system.profile.capability, _own_compiler(thread))
        code = PtxModule([text])
        kernels[key] = Module(context, Image(code, code.architecture)).function("cufft_callback")
    return kernels[key]


def _own_compiler(thread: Thread) -> str:
    """The program's NVRTC, if it has loaded one. The libraries beside that are sure to read its LTO code."""
    paths = (mapping.path for mapping in read_mappings(thread.client.pid))
    return next((path for path in paths if os.path.basename(path).startswith("libnvrtc.so")), "")


def staged_like(array: Array, address: int) -> Array:
    strides = tuple(math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape)))
    return array._replace(address=address, strides=strides)


def calls_over(thread: Thread, callback: Callback, array: Array, staged: int) -> KernelWork:
    """The array's last axis is that of a number's parts."""
    *sizes, parts = array.shape
    strides, unused = [stride // parts for stride in array.strides[:-1]], _AXES - len(sizes)
    count, function = math.prod(sizes), kernel_for(thread, callback)
    layout = count, *[1] * unused, *sizes, *[0] * unused, *strides
    shape = validate(function, Shape((-(-count // _THREADS), 1, 1), (_THREADS, 1, 1)))
    return KernelWork(thread.site, function, shape, _PARAMETERS.pack(array.address, callback.info, staged, *layout))
