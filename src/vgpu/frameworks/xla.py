"""What JAX and TensorFlow share: their compiler, XLA."""

from __future__ import annotations

import os

from . import device

# A user's own flags come later, and so override these. They are also part of the keys of JAX's persistent cache, which
# keeps what a real card compiled, with no PTX in it, apart from what is compiled here.
FLAGS = (
    "--xla_gpu_autotune_level=0",  # timings say nothing about a card here, and take long
    "--xla_gpu_enable_triton_gemm=false",  # cuBLAS is faster here
)


def configure() -> None:
    os.environ["VGPU_PTXAS_KEEPS_PTX"] = "1"  # for shim/c/ptxas.c
    device.entry("vgpuPadAllocations")()
    own = os.environ.get("XLA_FLAGS", "").strip()
    if not own or own.startswith("-"):  # anything else is the name of a file of flags
        os.environ["XLA_FLAGS"] = " ".join([*(flag for flag in FLAGS if flag not in own), own]).strip()
