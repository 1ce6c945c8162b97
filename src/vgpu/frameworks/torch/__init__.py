"""The bridge: PyTorch's operators on CUDA tensors are computed by its own CPU kernels. See docs/pytorch.md."""

import os

import torch

from ..importing import after_import
from .extensions import supply_toolkit


def install() -> None:
    if not torch.version.cuda:
        return
    after_import("torch.utils.cpp_extension", supply_toolkit)
    if os.environ.get("VGPU_PYTORCH") != "kernels":
        from .registering import register_operators

        register_operators()
