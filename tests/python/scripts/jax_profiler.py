"""jax.profiler shows kernels, library calls and copies on the GPU, with the operations that they came from."""

import glob
import gzip
import json
import tempfile

import jax
import jax.numpy as jnp

x = jnp.ones((64, 64))
function = jax.jit(lambda x: jnp.sin(x @ x))
function(x)

for _ in range(2):  # the first one ends with cuptiFinalize
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            jax.device_get(function(x))
        (path,) = glob.glob(f"{folder}/**/perfetto_trace.json.gz", recursive=True)
        with gzip.open(path) as file:
            events = json.load(file)["traceEvents"]
    (gpu,) = (event["pid"] for event in events if event.get("args", {}).get("name") == "/device:GPU:0")
    on_gpu = {event["name"]: event for event in events if event.get("pid") == gpu and "dur" in event}
    product, sine, copy = on_gpu["cublasLtMatmul"], on_gpu["wrapped_sine"], on_gpu["MemcpyD2H"]
    assert product["ts"] < sine["ts"] < copy["ts"]
    assert sine["args"]["name"].endswith("/sin") and "block:128,1,1" in sine["args"]["kernel_details"]
    assert "size:16384" in copy["args"]["memcpy_details"]
print("ok")
