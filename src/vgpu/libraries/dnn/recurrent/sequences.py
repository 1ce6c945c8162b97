"""The descriptor of a batch of sequences, and how they lie in memory."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import Descriptors, cudnn
from vgpu.libraries.dnn.tensors import TYPE_NUMBERS, DataType
from vgpu.libraries.operands import Array, host_scalar
from vgpu.maths.elements import Dtype, Values, widened
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, handle

TIME_FIRST, PACKED, BATCH_FIRST = range(3)


class Sequences(NamedTuple):
    dtype: Dtype
    layout: int
    longest: int
    width: int
    lengths: tuple[int, ...]
    filler: Values  # for an output's padding

    @property
    def active(self) -> Values:
        """By time and sequence, whether that is no padding."""
        return np.arange(self.longest)[:, np.newaxis] < np.array(self.lengths)

    def at(self, address: int) -> Array:
        """The packed layout has a row for each place that is active, in order of time."""
        require(address, "a pointer to sequences is null")
        batch, width = len(self.lengths), self.width
        if self.layout == PACKED:
            return Array(address, self.dtype, (sum(self.lengths), width), (width, 1))
        strides = (batch * width, width) if self.layout == TIME_FIRST else (width, self.longest * width)
        return Array(address, self.dtype, (self.longest, batch, width), (*strides, 1))

    def padded(self, memory: Values) -> Values:
        """With zeros for the padding."""
        rows = widened(memory if self.layout == PACKED else memory[self.active])
        result = np.zeros((*self.active.shape, self.width), rows.dtype)
        result[self.active] = rows
        return result

    def store(self, memory: Values, padded: Values) -> None:
        if self.layout == PACKED:
            memory[...] = padded[self.active]
        else:
            memory[...] = np.where(self.active[..., np.newaxis], padded, widened(self.filler))


_descriptors: Descriptors[Sequences] = Descriptors("RNNData")
SequencesHandle = Annotated[Sequences, handle(_descriptors.find)]


@cudnn.entry
def cudnnSetRNNDataDescriptor(
    thread: Thread, value: Pointer, dtype: DataType, layout: Annotated[int, Choice("layout", numbers(range(3)))],
    longest: Int, batch: Int, width: Int, listed: Ref[Int], filler: Pointer,
) -> None:  # fmt: skip
    require(dtype.kind not in "iu", "sequences cannot hold integers", Status.NOT_SUPPORTED)
    require(min(longest, batch, width) > 0 and listed, "a size is not positive, or the lengths' pointer is null")
    lengths = listed.get_many(batch)
    require(min(lengths) >= 0 and max(lengths) <= longest, "a sequence's length is out of range")
    if layout == PACKED:
        in_order = lengths == sorted(lengths, reverse=True) and lengths[0] == longest and lengths[-1] > 0
        require(in_order, "packed sequences must be sorted, start with the longest length, and not be empty")
    fill = host_scalar(thread, filler, dtype) if filler else np.zeros((), dtype)
    _descriptors.set(thread, value, Sequences(dtype, layout, longest, width, tuple(lengths), fill))


@cudnn.entry
def cudnnGetRNNDataDescriptor(
    thread: Thread, sequences: SequencesHandle, dtype: Out[Int], layout: Out[Int], longest: Out[Int], batch: Out[Int],
    width: Out[Int], room: Int, listed: Ref[Int], filler: Pointer,
) -> None:  # fmt: skip
    set_each((dtype, layout), (TYPE_NUMBERS[sequences.dtype], sequences.layout))
    set_each((longest, batch, width), (sequences.longest, len(sequences.lengths), sequences.width))
    if listed and room > 0:
        listed.set_many([*sequences.lengths, *[0] * room][:room])
    if filler:
        thread.client.write(filler, sequences.filler.tobytes())
