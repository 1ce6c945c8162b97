"""The loss of connectionist temporal classification, over scores with the axes time, batch and class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import SOME_WORK, Descriptors, Handle, Settings, at, cudnn, submit, work_space
from vgpu.libraries.dnn.tensors import DOUBLE, FLOAT, INT32, TYPE_NUMBERS, DataType, Tensor, tensors
from vgpu.libraries.operands import VIEWER, Array, vector
from vgpu.maths import ctc
from vgpu.maths.activations import Softmax
from vgpu.maths.elements import Dtype, Values
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Size, handle

View = Callable[[Array], Values]
Lists = tuple[Values, Values, Values]  # all labels, how many each sequence has, and the length of its input


class Loss(NamedTuple):
    arithmetic: Dtype = FLOAT
    softmax: bool = False  # the scores are not yet probabilities
    skips: bool = False  # the gradient for labels that do not fit their input is left as it is, and not set to 0
    most_labels: int = 0

    def of_sequence(self, scores: Values, labels: Values) -> tuple[float, Values]:
        """The cost and its gradient.

        As on a card, the paths of no labels count as certain, and where the scores are probabilities, a class that is
        on no path has its own for its gradient.
        """
        logs = Softmax(logarithmic=True).forward((1,), scores) if self.softmax else np.log(scores)
        cost, shares = ctc.loss(logs, labels)
        if not len(labels):
            cost, shares = 0, shares * np.exp(-cost)
        return cost, np.exp(logs) - shares if self.softmax else np.where(shares > 0, -shares / scores, scores)


_losses: Descriptors[Loss] = Descriptors("CTCLoss", Loss())
LossHandle = Annotated[Loss, handle(_losses.find)]
Normalization = Annotated[bool, Choice("normalisation mode", {0: False, 1: True})]
Skips = Annotated[bool, Choice("gradient mode", {0: False, 1: True}, otherwise=1)]
Algorithm = Annotated[int, Choice("CTC algorithm", numbers(range(2)), status=Status.NOT_SUPPORTED)]
AnyAlgorithm = Annotated[int, Choice("CTC algorithm", numbers(range(2)), otherwise=0)]


@cudnn.entry("cudnnSetCTCLossDescriptor_v9", "cudnnSetCTCLossDescriptor_v8")
def set_loss(
    thread: Thread, value: Pointer, arithmetic: DataType, softmax: Normalization, skips: Skips, most_labels: Int
) -> None:
    require(arithmetic in (FLOAT, DOUBLE), "the loss is computed in floats or doubles", Status.NOT_SUPPORTED)
    _losses.set(thread, value, Loss(arithmetic, softmax, skips, most_labels))


@cudnn.entry
def cudnnSetCTCLossDescriptorEx(
    thread: Thread, value: Pointer, arithmetic: DataType, softmax: Normalization, skips: Skips
) -> None:
    set_loss(thread, value, arithmetic, softmax, skips, 0)


@cudnn.entry
def cudnnSetCTCLossDescriptor(thread: Thread, value: Pointer, arithmetic: DataType) -> None:
    set_loss(thread, value, arithmetic, False, False, 0)


@cudnn.entry
def cudnnGetCTCLossDescriptor(thread: Thread, loss: LossHandle, arithmetic: Out[Int]) -> None:
    arithmetic.set(TYPE_NUMBERS[loss.arithmetic])


@cudnn.entry
def cudnnGetCTCLossDescriptorEx(
    thread: Thread, loss: LossHandle, arithmetic: Out[Int], softmax: Out[Int], skips: Out[Int]
) -> None:
    set_each((arithmetic, softmax, skips), (TYPE_NUMBERS[loss.arithmetic], loss.softmax, loss.skips))


@cudnn.entry("cudnnGetCTCLossDescriptor_v9", "cudnnGetCTCLossDescriptor_v8")
def get_loss(
    thread: Thread, loss: LossHandle, arithmetic: Out[Int], softmax: Out[Int], skips: Out[Int], most_labels: Out[Int]
) -> None:
    cudnnGetCTCLossDescriptorEx(thread, loss, arithmetic, softmax, skips)
    most_labels.set(loss.most_labels)


def _check(thread: Thread, scores: Array, gradients: int) -> None:
    require(len(scores.shape) == 3, "the scores have not 3 dimensions")
    require(not gradients or tensors.find(thread, gradients).shape == scores.shape, "the tensors differ in shape")


@cudnn.entry
def cudnnGetCTCLossWorkspaceSize_v8(
    thread: Thread, settings: Handle, algorithm: AnyAlgorithm, loss: LossHandle, scores: Tensor, gradients: Pointer,
    size: Out[Size],
) -> None:  # fmt: skip
    _check(thread, scores, gradients)
    require(scores.dtype == loss.arithmetic, "the scores have not the loss's type", Status.NOT_SUPPORTED)
    size.set(SOME_WORK)


@cudnn.entry
def cudnnGetCTCLossWorkspaceSize(
    thread: Thread, settings: Handle, scores: Tensor, gradients: Pointer, _labels: Pointer, _counts: Pointer,
    _lengths: Pointer, algorithm: AnyAlgorithm, loss: LossHandle, size: Out[Size],
) -> None:  # fmt: skip
    cudnnGetCTCLossWorkspaceSize_v8(thread, settings, algorithm, loss, scores, gradients, size)


def _check_lists(scores: Array, lists: Lists) -> None:
    (times, _, classes), (labels, counts, lengths) = scores.shape, lists
    require(counts.min() >= 0 and lengths.min() >= 0 and lengths.max() <= times, "a length is out of range")
    require(((labels >= 0) & (labels < classes)).all(), "a label is none of the classes")


def _submit(
    thread: Thread, settings: Settings, loss: Loss, scores: Array, find_lists: Callable[[View], Lists], costs: int,
    gradients: Sequence[int], work: Array,
) -> None:  # fmt: skip
    """`gradients` is their descriptor and their address."""
    _check(thread, scores, gradients[0])
    require(scores.dtype == loss.arithmetic, "the scores have not the loss's type")
    # A card would take them for neighbours, and give wrong results.
    require(scores.strides[2] == 1, "the classes must be neighbours in memory", Status.NOT_SUPPORTED)
    require(costs, "the costs' pointer is null")

    def run(view: View, x: Values, costs: Values, dx: Values | None, _work: Values) -> None:
        labels, counts, lengths = lists = find_lists(view)
        _check_lists(scores, lists)
        for index, (own, length) in enumerate(zip(np.split(labels, np.cumsum(counts)[:-1]), lengths, strict=True)):
            fits = length >= max(ctc.shortest_input(own), 1)
            costs[index], gradient = loss.of_sequence(x[:length, index], own) if fits else (0, 0)
            if dx is not None and (fits or not loss.skips):
                dx[: length if fits else None, index] = gradient

    dx = at(scores, gradients[1]).output if gradients[1] else None  # a card lays them out like the scores
    submit(thread, settings, run, VIEWER, scores, vector(costs, scores.dtype, scores.shape[1]).output, dx, work)


@cudnn.entry
def cudnnCTCLoss(
    thread: Thread, settings: Handle, scores: Tensor, data: Pointer, labels: Out[Int], counts: Out[Int],
    lengths: Out[Int], costs: Pointer, gradients: Pointer, gradient_data: Pointer, algorithm: Algorithm,
    loss: LossHandle, work: Pointer, work_size: Size,
) -> None:  # fmt: skip
    """The lists are in the host's memory."""
    own_counts, own_lengths = (np.array(each.get_many(scores.shape[1])) for each in (counts, lengths))
    lists = np.array(labels.get_many(max(int(own_counts.sum()), 0)), int), own_counts, own_lengths
    _check(thread, scores, gradients)
    _check_lists(scores, lists)
    results = gradients, gradient_data
    _submit(thread, settings, loss, at(scores, data), lambda _: lists, costs, results, work_space(work, work_size))


@cudnn.entry
def cudnnCTCLoss_v8(
    thread: Thread, settings: Handle, algorithm: Algorithm, loss: LossHandle, scores: Tensor, data: Pointer,
    labels: Pointer, counts: Pointer, lengths: Pointer, costs: Pointer, gradients: Pointer, gradient_data: Pointer,
    work_size: Size, work: Pointer,
) -> None:  # fmt: skip
    """The lists are in the device's memory."""

    def find_lists(view: View) -> Lists:
        own_counts, own_lengths = (view(vector(each, INT32, scores.shape[1])) for each in (counts, lengths))
        require(own_counts.max() <= loss.most_labels, "a sequence has more labels than the descriptor allows")
        return view(vector(labels, INT32, int(own_counts.sum()))), own_counts, own_lengths

    require(labels and counts and lengths, "a list's pointer is null")
    results = gradients, gradient_data
    _submit(thread, settings, loss, at(scores, data), find_lists, costs, results, work_space(work, work_size))
