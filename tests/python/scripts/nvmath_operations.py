"""nvmath-python's products and transforms, on NumPy's arrays and CuPy's, against NumPy."""

import cupy as cp
import numpy as np
import nvmath
from nvmath.linalg.advanced import Matmul, MatmulEpilog, matmul

rng = np.random.default_rng(0)
a, b, bias = (rng.standard_normal(shape).astype(np.float32) for shape in ((32, 48), (48, 16), (32, 1)))


def check(found, wanted):
    np.testing.assert_allclose(cp.asnumpy(found), wanted, rtol=1e-4, atol=1e-4)


for xp in (np, cp):
    left, right, column = map(xp.asarray, (a, b, bias))
    check(matmul(left, right), a @ b)
    check(nvmath.linalg.matmul(left, right, execution="cuda"), a @ b)
    activated, extras = matmul(left, right, epilog=MatmulEpilog.RELU_AUX_BIAS, epilog_inputs={"bias": column})
    check(activated, np.maximum(a @ b + bias, 0))
    check(matmul(left, right, epilog=MatmulEpilog.DRELU, epilog_inputs=extras), (a @ b) * (a @ b + bias > 0))
    check(nvmath.fft.fft(left + 1j, axes=[0, 1], execution="cuda"), np.fft.fft2(a + 1j))
    check(nvmath.fft.rfft(left, axes=[1], execution="cuda"), np.fft.rfft(a))

with Matmul(cp.asarray(a), cp.asarray(b)) as planned:
    (algorithm,) = planned.plan()
    assert (algorithm.algorithm_id, algorithm.capabilities.splitk_support, algorithm.split_k) == (0, 0, 1)
    planned.autotune(iterations=2)
    check(planned.execute(), a @ b)
print("ok")
