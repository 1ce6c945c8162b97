"""PyCUDA's modules and arrays, against NumPy."""

import numpy as np
import pycuda.autoinit
import pycuda.compiler
from pycuda import driver, gpuarray

x = np.arange(1000, dtype=np.float32)
tripled = x.copy()
module = pycuda.compiler.SourceModule("__global__ void triple(float* x) { x[threadIdx.x] *= 3; }")
module.get_function("triple")(driver.InOut(tripled), block=(x.size, 1, 1))
np.testing.assert_array_equal(tripled, x * 3)

array = gpuarray.to_gpu(x)
np.testing.assert_array_equal((array * 2 + 1).get(), x * 2 + 1)
assert gpuarray.sum(array).get() == x.sum()
print("ok")
