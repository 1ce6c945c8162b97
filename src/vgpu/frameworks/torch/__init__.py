"""The bridge: PyTorch's operators on CUDA tensors are computed by its own CPU kernels. See docs/pytorch.md."""

import os

import torch

from ..importing import after_import
from .backward import lend_lines_to_autograd
from .extensions import supply_toolkit
from .pieces import follow_allocator


def install() -> None:
    if not torch.version.cuda:
        return
    after_import("torch.utils.cpp_extension", supply_toolkit)
    follow_allocator()
    lend_lines_to_autograd()
    if os.environ.get("VGPU_PYTORCH") != "kernels":
        from .registering import register_operators

        register_operators()
