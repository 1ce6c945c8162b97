"""Sets TensorFlow up for the simulated GPUs, and fails the run if it takes the CPU unasked. See docs/jax.md."""

from __future__ import annotations

import functools
import os

import tensorflow
from tensorflow.python.eager.context import Context

from .. import fallbacks, xla


def install() -> None:
    """A script may set its variables after the import, so ours wait until TensorFlow looks for its devices."""
    find_devices = Context._initialize_physical_devices

    @functools.wraps(find_devices)
    def initialize_physical_devices(context: Context, *arguments: object, **options: object) -> None:
        is_first = context._physical_devices is None
        if is_first:
            xla.configure()
            # As for JAX: each tensor is an allocation of its own, and timing cuDNN's algorithms tells nothing.
            os.environ.setdefault("TF_GPU_ALLOCATOR", "cuda_malloc_async")
            os.environ.setdefault("TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC", "1")  # a byte, and not the whole GPU
            os.environ.setdefault("TF_CUDNN_USE_AUTOTUNE", "0")
        find_devices(context, *arguments, **options)
        if is_first and not fallbacks.gpus_are_hidden() and not context.list_physical_devices("GPU"):
            _report_fallback()

    Context._initialize_physical_devices = initialize_physical_devices


def _report_fallback() -> None:
    if tensorflow.test.is_built_with_cuda():
        reason = "it finds no NVIDIA GPU that it supports, as it logs with TF_CPP_VMODULE=gpu_device=1"
    else:
        reason = "this build has no CUDA, and that of `pip install 'tensorflow[and-cuda]'` has"
    fallbacks.report_fallback(
        f"TensorFlow cannot use the simulated GPU, and computes on the CPU: {reason}. "
        "If the CPU is what you want, set CUDA_VISIBLE_DEVICES=-1."
    )
