"""Which elements cuDNN's two kinds of dropout keep. Both were inferred from an H200's masks."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random import philox
from vgpu.maths.random.distributions import unit_floats
from vgpu.maths.random.sequences import xorwow_words

_TILE, _LANES, _ROUNDS = 16, 32, 7


def kept_in_turn(states: Values, count: int, probability: float) -> Values:
    """The generators take the elements in turn, each call starting with the first. They move on."""
    words = [xorwow_words(states[: count - done]) for done in range(0, count, len(states))]
    return unit_floats(np.concatenate(words)) > np.float32(probability)


def factors(kept: Values, probability: float, dtype: np.dtype[np.floating]) -> Values:
    return np.where(kept, 1 / (1 - dtype.type(probability)), dtype.type(0))


def kept_in_attention(shape: tuple[int, ...], chance: float, seed: int, offset: int) -> Values:
    """Each tile of 16 by 16 scores has a stream of Philox. Each of a warp's lanes takes 8 numbers of 16 bits from it.

    Four lanes in a row get the same block, so a card's mask repeats itself in rows 0, 2, 4 and 6 of a tile.
    """
    batch, heads, queries, keys = shape
    down, across = -(-queries // _TILE), -(-keys // _TILE)
    head, row_tile, column_tile, lane = np.indices((batch * heads, down, across, _LANES), np.uint64).reshape(4, -1)
    positions = (head * _LANES + lane + offset % 2**64) // 4
    words = philox.blocks(seed % 2**64, column_tile * down + row_tile, positions, _ROUNDS)
    kept = np.ascontiguousarray(words.T).view("u2") <= min(int(chance * 2**16), 0xFFFF)
    # A lane is a column and a pair of rows. Its numbers are the tile's halves down and across, and the row of the pair.
    tiles = kept.reshape(batch * heads, down, across, 8, 4, 2, 2, 2)
    whole = np.einsum("htucpdar->htdpruac", tiles).reshape(batch, heads, down * _TILE, across * _TILE)
    return np.asarray(whole[..., :queries, :keys])
