"""Arrays whose contents are known."""

import numpy as np

from sweep.areas._memory import api, by_value, pack, pattern, runs
from sweep.calling import made, must, runtime

# As cudaChannelFormatDesc has them
FORMATS = {
    "u8x4": (8, 8, 8, 8, 1), "u8": (8, 0, 0, 0, 1), "s16": (16, 0, 0, 0, 0), "f32": (32, 0, 0, 0, 2),
    "u32x2": (32, 32, 0, 0, 1), "f32x4": (32, 32, 32, 32, 2),
}  # fmt: skip
PLAIN_CODES = [1, 2, 3, 8, 9, 10, 0x10, 0x20]
NORMALIZED_CODES = list(range(0xC0, 0xCC))


class Array:
    def __init__(self, shape=(8, 4, 3), format=FORMATS["u8x4"], flags=0, filled=False):
        self.handle = made(
            api("cudaMalloc3DArray"), pack("5i", *format), by_value(*shape), flags, destroy=runtime.cudaFreeArray
        )
        self.sides, self.element = [max(side, 1) for side in shape], sum(format[:4]) // 8
        size = int(np.prod(self.sides)) * self.element
        self.data = pattern(size) if filled else np.zeros(size, np.uint8)
        must(self._copy(1))

    def _copy(self, order):
        width, height, _ = self.sides
        sides = (0, 0, 0, 0, self.data.ctypes.data, width * self.element, width, height), (self.handle, *[0] * 7)
        first, second = sides[::order]
        return runtime.cudaMemcpy3D(pack("19Qi", *first, *second, *self.sides, 4)) or runtime.cudaDeviceSynchronize()

    def written(self):
        return runtime.cudaDeviceSynchronize() or self._copy(-1) or runs(self.data)
