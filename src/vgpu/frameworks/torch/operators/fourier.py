"""Fourier transforms, with cuFFT's layouts and its half precision."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..card_types import AS_RECORDED
from ..declaring import on_host
from ..graphs import without_data
from ..signatures import overload

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def _declare(name: str) -> None:
    @on_host(name, f"{name}.out")
    def transform(signal: Tensor, axes: Sequence[int], *options: int) -> Tensor:
        if AS_RECORDED and signal.dtype == torch.bfloat16:
            raise RuntimeError("cuFFT doesn't support tensor of type: BFloat16")
        model = overload(name)(without_data(signal), axes, *options)  # meta kernels describe CUDA's results
        sizes = [(signal if model.is_complex() else model).shape[axis] for axis in axes]
        if signal.dtype in (torch.float16, torch.complex32) and any(size & (size - 1) for size in sizes):
            raise RuntimeError(
                "cuFFT only supports dimensions whose sizes are powers of two when computing in half precision, "
                f"but got a signal size of{sizes}"
            )
        result = overload(name)(signal.to(_WIDER.get(signal.dtype, signal.dtype)), axes, *options)
        if (result.dtype, result.stride()) == (model.dtype, model.stride()):
            return result
        return torch.empty_like(model, device="cpu").copy_(result)


for _name in ("_fft_r2c", "_fft_c2c", "_fft_c2r"):
    _declare(_name)
