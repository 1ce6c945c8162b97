"""Runs cases on the engine."""

import numpy as np
from support.kernels import engine_for, run_kernel

from vgpu.engine.launch import KernelFault
from vgpu.runtime.units import tensor_map

_ADDRESSES = (1 << 43, (1 << 43) + (1 << 32))


def encode(map):
    base = _ADDRESSES[map.on_output] + map.offset
    options = tensor_map.Options(map.data_type, map.interleave, map.swizzle, map.fill)
    return tensor_map.encode(base, map.sizes, map.strides, map.box, map.steps[: len(map.sizes)], options, map.corners)


def simulate(case, tier):
    """Like `card.record`, gives an int32 for a fault."""
    arrays, engine = case.arrays(), engine_for(tier=tier)
    for address, array in zip(_ADDRESSES, arrays, strict=True):
        engine.map(address, array.nbytes, array.ctypes.data)
    try:
        map = encode(case.map) if case.map else bytes(128)
        launch = {"cluster": (case.cluster, 1, 1)} if case.cluster else {}
        run_kernel(case.ptx, *_ADDRESSES, map, grid=case.blocks, block=case.threads, engine=engine, launch=launch)
    except (KernelFault, tensor_map.BadTensorMap) as fault:
        print(case.name, "faults:", fault)
        return np.array([1], np.int32)
    finally:
        for address in _ADDRESSES:
            engine.unmap(address)
    return arrays[1]
