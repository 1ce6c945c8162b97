"""Which convolutions each of cuDNN's algorithms takes on a card, and how it rounds. They all compute alike here."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import NamedTuple

from vgpu.api.accepted import Choice
from vgpu.api.libraries.blas.rounding import has_tf32
from vgpu.api.libraries.dnn.convolution import Convolution, Math
from vgpu.api.libraries.dnn.passes import Passes
from vgpu.api.libraries.dnn.tensors import BFLOAT16, CHANNELS_FIRST, CHANNELS_LAST, DOUBLE, FLOAT, HALF, is_packed
from vgpu.api.libraries.elements import as_tf32
from vgpu.api.libraries.operands import Array
from vgpu.api.thread import Thread
from vgpu.device.status import Status, require


class Trait(enum.Flag):
    """What may keep an algorithm from a convolution."""

    NONE = 0
    ANYTHING = enum.auto()
    DOUBLES = enum.auto()
    BFLOAT16 = enum.auto()
    SUMS_IN_HALVES = enum.auto()
    STRIDED = enum.auto()
    DILATED = enum.auto()
    WIDE_PADDING = enum.auto()
    THREE_DIMENSIONS = enum.auto()
    NOT_3X3 = enum.auto()
    NOT_3X3_OR_5X5 = enum.auto()
    CHANNELS_LAST = enum.auto()


# By the type of the tensors and that of the arithmetic.
_TYPES = {
    (FLOAT, FLOAT): Trait.NONE,
    (HALF, FLOAT): Trait.NONE,
    (DOUBLE, DOUBLE): Trait.DOUBLES,
    (BFLOAT16, FLOAT): Trait.BFLOAT16,
    (HALF, HALF): Trait.SUMS_IN_HALVES,
}


class Algorithm(NamedTuple):
    refuses: Trait = Trait.NONE
    work_size: int = 0  # we need none, but a card fails without it
    tensor_cores: bool = False


_SOME_WORK = 256
_SPECIAL = Trait.BFLOAT16 | Trait.SUMS_IN_HALVES
_TRANSFORMS = Trait.DOUBLES | Trait.STRIDED | Trait.DILATED | Trait.THREE_DIMENSIONS
_GENERAL = Algorithm(tensor_cores=True)
_ABSENT = Algorithm(Trait.ANYTHING)
_FFT = Algorithm(_TRANSFORMS | _SPECIAL | Trait.WIDE_PADDING | Trait.CHANNELS_LAST, _SOME_WORK)
_FFT_TILING = _FFT._replace(refuses=_FFT.refuses & ~Trait.THREE_DIMENSIONS)
_WINOGRAD = Algorithm(_TRANSFORMS | _SPECIAL | Trait.NOT_3X3, _SOME_WORK)
_UNFUSED = Algorithm(_TRANSFORMS | Trait.NOT_3X3_OR_5X5, _SOME_WORK)
_PLAIN = Algorithm(Trait.SUMS_IN_HALVES)
_GEMM = Algorithm(_SPECIAL | Trait.DILATED | Trait.THREE_DIMENSIONS, _SOME_WORK)
CHOSEN = 1  # takes every convolution, in each of the three passes


def _choice(*algorithms: Algorithm) -> Choice[Algorithm]:
    return Choice("algorithm", dict(enumerate(algorithms)), status=Status.NOT_SUPPORTED)


ALGORITHMS: Mapping[str, Choice[Algorithm]] = {
    "Forward": _choice(_PLAIN, _GENERAL, _GEMM, _ABSENT, _FFT, _FFT_TILING, _WINOGRAD, _UNFUSED),
    "BackwardData": _choice(_PLAIN, _GENERAL, _FFT, _FFT_TILING, _WINOGRAD, _UNFUSED),
    "BackwardFilter": _choice(_PLAIN, _GENERAL, _FFT, _PLAIN, _ABSENT, _UNFUSED, _FFT),
}


class Problem(NamedTuple):
    convolution: Convolution
    x: Array
    w: Array
    y: Array

    def _traits(self) -> Trait:
        (convolution, x, w, y), window = self, self.w.shape[2:]
        require(y.shape == convolution.output_shape(x, w), f"the output must be of {convolution.output_shape(x, w)}")
        types = x.dtype, convolution.arithmetic
        require(
            x.dtype == w.dtype == y.dtype and types in _TYPES, "these types do not go together", Status.NOT_SUPPORTED
        )
        padding, strides, dilations = convolution.steps
        found = {
            Trait.STRIDED: max(strides) > 1,
            Trait.DILATED: max(dilations) > 1,
            Trait.WIDE_PADDING: any(pad >= span for pad, span in zip(padding, window, strict=True)),
            Trait.THREE_DIMENSIONS: len(window) > 2,
            Trait.NOT_3X3: window != (3, 3),
            Trait.NOT_3X3_OR_5X5: window not in ((3, 3), (5, 5)),
            Trait.CHANNELS_LAST: is_packed(x, CHANNELS_LAST) and not is_packed(x, CHANNELS_FIRST),
        }
        return Trait(sum(trait.value for trait, holds in found.items() if holds)) | _TYPES[types] | Trait.ANYTHING

    def check(self, algorithm: Algorithm) -> None:
        refused = self._traits() & algorithm.refuses
        require(not refused, f"the algorithm does not take this convolution: {refused.name}", Status.NOT_SUPPORTED)

    def passes(self, thread: Thread, algorithm: Algorithm, work: int, work_size: int) -> Passes:
        self.check(algorithm)
        require(not algorithm.work_size or (work and work_size >= algorithm.work_size), "the work space is too small")
        in_tf32 = algorithm.tensor_cores and self.x.dtype == FLOAT and self.convolution.math is not Math.FMA
        return Passes(*self, as_tf32 if in_tf32 and has_tf32(thread) else lambda values: values)
