"""Dropout, and the randomised leaky ReLU."""

from __future__ import annotations

import ctypes

import torch

from .. import drawing
from ..adapting import require_same_type
from ..drawing import Start, random_operator, require_one_device, require_type
from .random_fills import fill

# Until then the kernel wasted half its words on vectors of two, and advanced the generator as if all were of four.
_COUNTS_ITS_WORDS = torch.__version__ >= "2.16"


def _vector_length(values: torch.Tensor) -> int:
    """The kernel loads up to 16 bytes at once, if they are aligned and the tensor holds a whole number of them."""
    length = 16 // int(values.element_size()) if drawing.is_dense(values) else 1
    while values.numel() % length or values.data_ptr() % (length * values.element_size()):
        length //= 2
    return length


def _dropped(values: torch.Tensor, keep: float, generator: torch.Generator | None) -> tuple[torch.Tensor, torch.Tensor]:
    mask = torch.empty_like(values, dtype=torch.bool)
    if not values.numel():
        return values.clone(), mask
    require_type("fused_dropout", values)
    if values.dtype != torch.float64:
        keep = ctypes.c_float(keep).value
    # Vectors follow the order of memory, and single elements that of the indices.
    run = _vector_length(values)
    drawn = mask if run > 1 or mask.is_contiguous() else mask.new_empty(mask.shape)
    per_turn = max(run, 4) if _COUNTS_ITS_WORDS else 4
    start = drawing.reserve(generator, drawing.words_for(mask, per_turn) * per_turn // 4)
    drawing.fill("dropout", start, drawn, keep, run == 2 and not _COUNTS_ITS_WORDS, run=run)
    if drawn is not mask:
        mask.copy_(drawn)
    return torch.ops.aten.native_dropout_backward(values, mask, 1 / keep if keep else float("inf")), mask


@random_operator("native_dropout")
def dropout(values: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    if train is False:
        return values.clone(), torch.ones_like(values, dtype=torch.bool)
    if p == 1:
        return torch.zeros_like(values), torch.zeros_like(values, dtype=torch.bool)
    return _dropped(values, 1 - p, None)


@random_operator("_fused_dropout")
def fused_dropout(
    values: torch.Tensor, keep: float, generator: torch.Generator | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    result, mask = _dropped(values, keep, generator)
    return result, mask.view(torch.uint8)


def reserve_for_attention(gpu: torch.device, words: int) -> torch.Tensor:
    """Advances the GPU's default generator. Gives its seed and former offset on the GPU, in a graph too."""
    state = torch.empty(2, dtype=torch.int64, device=gpu)
    with torch.cuda.device(gpu):
        drawing.sample("position", drawing.reserve(None, words), state)
    return state


def kept_by_attention(shape: torch.Size, p: float, seed: torch.Tensor, offset: torch.Tensor) -> torch.Tensor:
    """Which weights dropout keeps. The seed and the offset are each one int64 on the GPU.

    For a shape of batch, heads, queries and keys, these are the ones that memory-efficient attention keeps on a card.
    """
    units = torch.empty(shape, dtype=torch.float32, device=seed.device)
    drawing.sample("sequence", Start(seed.data_ptr(), offset.data_ptr(), in_memory=True), units.view(-1))
    return units > p


@random_operator("_fill_mem_eff_dropout_mask_")
def fill_as_attention(target: torch.Tensor, p: float, seed: int, offset: int) -> torch.Tensor:
    if not (target.is_contiguous() and target.dtype == torch.float32):
        raise RuntimeError("_fill_mem_eff_dropout_mask_ needs a contiguous tensor of floats")
    drawing.sample("sequence", Start(seed % 2**64, offset), target.view(-1))
    return target


@random_operator("rrelu_with_noise", "rrelu_with_noise.out")
def rrelu(
    values: torch.Tensor,
    noise: torch.Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: torch.Generator | None = None,
    *,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    out = values.new_empty(values.shape) if out is None else out.resize_(values.shape)
    if not values.numel():
        return out
    require_one_device(values, noise, out)
    if not training:
        return torch.ops.aten.leaky_relu.out(values, (lower + upper) / 2, out=out)
    require_type("rrelu_with_noise_out_cuda", values)
    require_same_type(values, noise)
    slopes = fill("slope", values.new_empty(values.shape), generator, lower, upper)
    noise.copy_(torch.where(values <= 0, slopes, 1))
    return torch.mul(values, noise, out=out)


@random_operator("rrelu_with_noise_")
def rrelu_in_place(values: torch.Tensor, noise: torch.Tensor, *settings: object) -> torch.Tensor:
    return torch.ops.aten.rrelu_with_noise.out(values, noise, *settings, out=values)
