"""Asks a release's own CUDA host code, and then the bridge, whether they refuse some calls: python own_checks.py FILE.

The host code checks its operands before it launches a kernel, so it can answer for a release that no card has run.
"""

import ctypes
import json
import sys
import warnings
from pathlib import Path

import torch

aten = torch.ops.aten
HALF, BFLOAT = torch.float16, torch.bfloat16


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype).cuda()


def channels_last():
    return ones(2, 3, 3, 4).permute(0, 3, 1, 2)


def deterministic_pooling():
    torch.use_deterministic_algorithms(True)
    try:
        window = [2] * 3, [2] * 3, [0] * 3, [1] * 3, False
        one = ones(1, 1, 1, 1, 1)
        aten.max_pool3d_with_indices_backward(one, ones(1, 1, 2, 2, 2), *window, one.long())
    finally:
        torch.use_deterministic_algorithms(False)


def mixed_attention():
    half = ones(1, 4, 2, 8, dtype=HALF)
    aten._efficient_attention_forward(half, half.float(), half, None, None, None, None, None, 0.0, 0)


def dirichlet_under_autocast():
    with torch.autocast("cuda"):
        torch._sample_dirichlet(ones(0, 3, dtype=HALF))  # with no rows, no kernel comes before the check


def sampled_product():
    pattern = torch.eye(2, dtype=HALF).to_sparse_csr().cuda()
    torch.sparse.sampled_addmm(pattern, ones(2, 2, dtype=HALF), ones(2, 2, dtype=HALF))


CALLS = {
    "_efficient_attention_forward": mixed_attention,
    "_fft_r2c": lambda: aten._fft_r2c(ones(8, dtype=BFLOAT), [0], 0, True),
    "_sample_dirichlet": dirichlet_under_autocast,
    "addmv": lambda: torch.addmv(ones(2, dtype=HALF), ones(2, 2), ones(2)),
    "angle": lambda: ones(4, dtype=HALF).angle(),
    "max_pool3d_with_indices_backward": deterministic_pooling,
    "native_group_norm": lambda: aten.native_group_norm(channels_last(), ones(4), ones(4), 2, 4, 9, 2, 1e-5),
    "polar": lambda: torch.polar(ones(4, dtype=HALF), ones(4, dtype=HALF)),
    "randperm": lambda: torch.randperm(4, dtype=BFLOAT, device="cuda"),
    "sparse_sampled_addmm": sampled_product,
}


def is_refused(call):
    try:
        call()
    except RuntimeError as error:
        ctypes.CDLL("libcudart.so.13").cudaGetLastError()
        return "no kernel image" not in str(error)
    return False


def unbridge(names):
    registering = next(module for name, module in sys.modules.items() if name.endswith(".torch.registering"))
    register = registering.register
    registering.register = lambda name, *rest: name.partition(".")[0] in names or register(name, *rest)
    registering._library("aten")._destroy()
    registering._library.cache_clear()
    registering.register_operators()


def main(path):
    warnings.simplefilter("ignore")
    bridge = {name: is_refused(call) for name, call in CALLS.items()}
    unbridge(CALLS)
    Path(path).write_text(json.dumps([bridge, {name: is_refused(call) for name, call in CALLS.items()}]))


if __name__ == "__main__":
    main(*sys.argv[1:])
