"""Products with 8-bit and 4-bit integers."""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaring import on_host

# A word of packed weights holds those of one lane for two tensor core steps of 16. These are its nibbles' places there.
_NIBBLES = [0, 8, 16, 24, 1, 9, 17, 25]


@on_host("_int_mm", "_int_mm.out")
def integer_product(left: Tensor, right: Tensor) -> Tensor:
    if len(left) <= 16:
        raise RuntimeError(f"self.size(0) needs to be greater than 16, but got {len(left)}")
    for name, size in (("self", left.shape[-1]), ("mat2", right.shape[-1])):
        if size % 8 or not size:
            raise RuntimeError(f"{name}.size(1) needs to be greater than 0 and a multiple of 8, but got {size}")
    if not left.dtype == right.dtype == torch.int8:
        raise RuntimeError(f"Expected self and mat2 to be of type int8 but got {left.dtype} and {right.dtype}")
    return (left.double() @ right.double()).long().int()  # exact, and fast on any processor


def _places(tiles: int, steps: int, words: int) -> tuple[Tensor, Tensor]:
    """The row and the column of each nibble, by tile of 8 rows, group of steps, lane, word and nibble."""
    tile, step, lane, word, nibble = torch.meshgrid(*map(torch.arange, (tiles, steps, 32, words, 8)), indexing="ij")
    return tile * 8 + lane // 4, (step * words + word) * 32 + lane % 4 * 2 + torch.tensor(_NIBBLES)[nibble]


def _shifts() -> Tensor:
    return torch.arange(0, 32, 4, dtype=torch.int32)


@on_host("_convert_weight_to_int4pack")
def pack(pairs: Tensor, inner_tiles: int) -> Tensor:
    if pairs.dtype != torch.uint8 or inner_tiles not in (2, 4, 8) or pairs.shape[1] % (inner_tiles * 8):
        raise RuntimeError("Expected a uint8 weight whose rows hold a multiple of 16 * innerKTiles (2, 4 or 8) values")
    weights = torch.stack([pairs >> 4, pairs & 15], -1).flatten(1)
    weights = torch.nn.functional.pad(weights, (0, 0, 0, -len(weights) % 8))
    places = _places(len(weights) // 8, weights.shape[1] // (inner_tiles * 16), inner_tiles // 2)
    return (weights[places].int() << _shifts()).sum(-1, dtype=torch.int32)


@on_host("_weight_int4pack_mm")
def packed_product(values: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    if not values.dtype == scales_and_zeros.dtype == torch.bfloat16 or group not in (32, 64, 128, 256):
        raise RuntimeError("Expected bfloat16 inputs and scales, and a qGroupSize of 32, 64, 128 or 256")
    tiles, steps, _, words = packed.shape
    weights = torch.empty(tiles * 8, steps * words * 32)
    weights[_places(tiles, steps, words)] = (packed[..., None] >> _shifts() & 15).float()
    scales, zeros = scales_and_zeros.float().repeat_interleave(group, 0).unbind(-1)
    return (values.float() @ ((weights.t() - 8) * scales + zeros).bfloat16().float()).bfloat16()
