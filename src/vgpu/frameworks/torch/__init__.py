"""The bridge: PyTorch's operators on CUDA tensors are computed by its own CPU kernels. See docs/pytorch.md."""

import os

import torch


def install() -> None:
    if torch.version.cuda and os.environ.get("VGPU_PYTORCH") != "kernels":
        from .registering import register_operators

        register_operators()
