import numpy as np
from numba import cuda


@cuda.jit(lineinfo=True)
def scale(numbers, factor):
    index = cuda.grid(1)
    scaled = numbers[index] * factor
    numbers[index] = scaled  # stores


values = cuda.to_device(np.arange(32.0))
scale[1, 32](values, 2.5)
print("result", values.copy_to_host()[5])
