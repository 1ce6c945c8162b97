"""rocRAND's sequences. They have cuRAND's algorithms, with other seeds, another order and other roundings."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random import philox, sequences
from vgpu.maths.random.distributions import OF_FULL_WORDS, OF_RESIDUES, Distribution

STREAMS = 131072  # of XORWOW and MRG32k3a


def _unit_doubles(words: Values) -> Values:
    wide = words.astype(np.uint64)
    return ((wide[:, 0::2] | wide[:, 1::2] >> 11 << 32) + 1) * 2.0**-53


def _unit_doubles_for_normals(words: Values) -> Values:
    return OF_FULL_WORDS["f8"].make(words) + 2.0**-54


_OF_FULL_WORDS = {
    "u4": OF_FULL_WORDS["u4"],
    "f4": Distribution(1, 1, lambda words: (words.astype("f4") + np.float32(1)) * np.float32(2**-32)),
    "f8": Distribution(2, 1, _unit_doubles),
}
_FOR_NORMALS = _OF_FULL_WORDS | {"f8": Distribution(2, 1, _unit_doubles_for_normals)}


class Xorwow(sequences.Xorwow):
    uniform, for_normals = _OF_FULL_WORDS, _FOR_NORMALS
    salts = 0x2C7F967F, 1228688033, 0xA03697CB, 2073658381

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(STREAMS, seed, offset)


class Mrg32k3a(sequences.Mrg32k3a):
    """For seeds of up to 32 bits."""

    uniform = OF_RESIDUES | {"u4": Distribution(1, 1, lambda words: (words - 1) * 1.000000048661607)}
    # Even its doubles are made from uniform floats.
    for_normals = dict.fromkeys(("f4", "f8"), OF_RESIDUES["f4"].then(lambda units: units.astype("f4").astype("f8")))

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(STREAMS, seed or 12345, offset)

    def _factors(self, seed: int) -> tuple[int, int, int]:
        low, high, _ = super()._factors(seed)
        return low, high, seed


class Philox:
    """One stream gives all the numbers."""

    uniform, for_normals = _OF_FULL_WORDS, _FOR_NORMALS

    def __init__(self, seed: int, offset: int) -> None:
        self._seed, self._offset = seed, offset

    def fill(self, distribution: Distribution, target: Values) -> None:
        words = np.empty(len(target) // distribution.outputs * distribution.words, np.uint32)
        philox.fill_in_sequence(self.uniform["u4"], philox.Start(self._seed, self._offset), words)
        target[:] = distribution.make(words.reshape(-1, distribution.words)).reshape(-1)
        self._offset += len(words)


Sequence = Xorwow | Mrg32k3a | Philox


def fill(sequence: Sequence, distribution: Distribution, target: Values) -> None:
    """An odd count takes a last pair, and drops its second number."""
    if len(target) % distribution.outputs:
        padded = np.empty(len(target) + 1, target.dtype)
        sequence.fill(distribution, padded)
        target[:] = padded[:-1]
    else:
        sequence.fill(distribution, target)
