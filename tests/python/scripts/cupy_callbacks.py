"""cuFFT's callbacks in LTO code, through CuPy, against NumPy."""

import cupy as cp
import numpy as np

LOAD = """__device__ {0} weighted(void* data, unsigned long long offset, void* weights, void*) {{
    {0} x = (({0}*)data)[offset];
    x{1} *= ((double*)weights)[offset];
    return x;
}}"""
STORE = """__device__ void backwards(void* data, unsigned long long offset, {0} x, void*, void*) {{
    (({0}*)data)[{1} - 1 - offset] = x;
}}"""

rng = np.random.default_rng(0)
x, y, weights = rng.standard_normal((3, 20, 12))
CASES = [
    ("fft", x + 1j * y, x * weights + 1j * y, ("double2", ".x"), "double2"),
    ("fft2", (x + 1j * y).astype("c8"), x * weights + 1j * y, ("float2", ".x"), "float2"),
    ("rfft", x, x * weights, ("double", ""), "double2"),
]
for name, given, loaded, load_types, store_type in CASES:
    wanted = getattr(np.fft, name)(loaded)
    on_device = cp.asarray(weights)
    load = {"cb_load": LOAD.format(*load_types), "cb_load_name": "weighted", "cb_load_data": on_device.data}
    store = {"cb_store": STORE.format(store_type, wanted.size), "cb_store_name": "backwards"}
    with cp.fft.config.set_cufft_callbacks(**load, **store, cb_ver="jit"):
        found = getattr(cp.fft, name)(cp.asarray(given))
    np.testing.assert_allclose(found.get()[::-1, ::-1], wanted, atol=1e-4, err_msg=name)
print("ok")
