"""The bridge: PyTorch's operators on CUDA tensors are computed by its own CPU kernels. See docs/pytorch.md."""

import ctypes
import os
import sys
from pathlib import Path

import torch

from ..importing import after_import

OLDEST_RELEASE = (2, 10)


def install() -> None:
    if not torch.version.cuda:
        return _explain_missing_gpu()
    if torch.__version__ < OLDEST_RELEASE:
        return
    from .. import device

    device.library.vgpuExpectTensors(None)
    # These use names that older releases lack.
    from .backward import lend_lines_to_autograd
    from .extensions import supply_toolkit
    from .pieces import follow_allocator

    after_import("torch.utils.cpp_extension", supply_toolkit)
    if torch.__version__ < "2.14":
        _load_nvrtc_builtins()
    follow_allocator()
    lend_lines_to_autograd()
    if os.environ.get("VGPU_PYTORCH") != "kernels":
        from .registering import register_operators

        register_operators()


def _load_nvrtc_builtins() -> None:
    """NVRTC needs them preloaded. PyTorch gives up earlier, at NVIDIA's cuBLAS, which cannot link against ours."""
    for path in Path(torch.__file__).parents[1].glob("nvidia/*/lib/libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(path))


def _explain_missing_gpu() -> None:
    """Such a build skips its GPU tests, as it would beside a card. That is easy to miss in a green run."""
    if not os.environ.get("VGPU_QUIET", "").strip("0") and not torch.version.hip:
        message = f"vgpu: PyTorch {torch.__version__} is built without CUDA, so it will find no GPU."
        print(message, "PyPI's default build for Linux has CUDA.", file=sys.stderr)
