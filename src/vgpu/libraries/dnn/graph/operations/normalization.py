"""Layer, instance, batch and RMS normalisation."""

from __future__ import annotations

import enum
import math
from typing import Annotated

import numpy as np

from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.libraries.dnn.graph.attributes import Attribute, Element
from vgpu.libraries.dnn.graph.descriptors import described
from vgpu.libraries.dnn.graph.evaluation import Evaluation
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.tensors import Tensor, reads, writes
from vgpu.maths.elements import Values
from vgpu.maths.normalization import gradients, inverse_deviation, normalised, statistics, update_average
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread


class Norm(enum.IntEnum):
    LAYER = 0
    INSTANCE = 1
    BATCH = 2
    GROUP = 3
    RMS = 4
    ADAPTIVE_LAYER = 5  # each element of the batch has its own scale and bias


_NORM = Element(27, "i", Choice("normalisation", numbers(Norm)))
_TRAINS = Element(28, "i", Choice("phase", {0: False, 1: True}))


class Normalization(Operation):
    norm: Norm
    x: Tensor
    scale: Tensor | None
    inverse: Tensor | None
    peers: tuple[Tensor, ...]

    def check(self, thread: Thread) -> None:
        if len(self.peers) > 1:
            raise Unsupported("batch normalisation over several GPUs is not supported")
        require(self.scale or self.norm is not Norm.ADAPTIVE_LAYER, "adaptive layer normalisation needs a scale")
        for each in (*self.inputs(), *self.outputs()):
            fits = each in self.peers or each.fits(self.x.shape) or max(each.shape) == 1
            require(fits, f"a tensor of {each.shape} does not fit {self.x.shape}")

    @property
    def has_scale_and_bias(self) -> bool:
        raise NotImplementedError

    @property
    def axes(self) -> tuple[int, ...]:
        """Those over which the statistics are taken."""
        every = range(len(self.x.shape))
        if self.norm is Norm.BATCH:
            return (0, *every[2:])
        if self.norm is Norm.INSTANCE:
            return tuple(every[2:])
        if self.inverse:
            return tuple(axis for axis in every if self.inverse.shape[axis] == 1)
        if self.norm is Norm.ADAPTIVE_LAYER:
            return (every[-1],)
        return tuple(axis for axis in every if self.scale and self.scale.shape[axis] > 1) or tuple(every[1:])


def _or_else(run: Evaluation, tensor: Tensor | None, default: float) -> Values:
    return run.load(tensor) if tensor else np.array(default, "f4")


@described(29)
class NormalizationForward(Normalization):
    norm: Annotated[Norm, Attribute(2000, _NORM)]
    trains: Annotated[bool, Attribute(2001, _TRAINS)]
    x: Annotated[Tensor, reads(2002)]
    mean: Annotated[Tensor | None, writes(2003)] = None
    inverse: Annotated[Tensor | None, writes(2004)] = None
    scale: Annotated[Tensor | None, reads(2005)] = None
    bias: Annotated[Tensor | None, reads(2006)] = None
    epsilon: Annotated[Tensor | None, reads(2007)] = None
    momentum: Annotated[Tensor | None, reads(2008)] = None
    old_mean: Annotated[Tensor | None, reads(2009)] = None
    old_variance: Annotated[Tensor | None, reads(2010)] = None
    new_mean: Annotated[Tensor | None, writes(2011)] = None
    new_variance: Annotated[Tensor | None, writes(2012)] = None
    y: Annotated[Tensor, writes(2013)]
    peers: Annotated[tuple[Tensor, ...], reads(2014, many=True)] = ()

    @property
    def has_scale_and_bias(self) -> bool:
        return bool(self.scale and self.bias)

    @property
    def _given_statistics(self) -> list[Tensor]:
        """Batch normalisation infers with those of its training."""
        given = self.norm is Norm.BATCH and not self.trains
        return [each for each in (self.mean, self.inverse) if each and given]

    def inputs(self) -> list[Tensor]:
        return super().inputs() + self._given_statistics

    def outputs(self) -> list[Tensor]:
        return super().outputs() if self.trains else [self.y]

    def check(self, thread: Thread) -> None:
        super().check(thread)
        require(self.x.shape == self.y.shape, "the input and the output differ in shape")
        if self.norm is Norm.BATCH and not self.trains:
            require(self.mean and self.inverse, "inference needs the mean and the inverse deviation")
        else:
            require(self.epsilon, "epsilon has not been set")
        for each in filter(None, (self.epsilon, self.momentum)):
            require(max(each.shape) == 1, "epsilon and the momentum must be single numbers")
        running = self.momentum, self.old_mean, self.old_variance, self.new_mean, self.new_variance
        require(all(running) or not any(running[1:]), "the running statistics need all of their five tensors")

    def _keep_running(self, run: Evaluation, mean: Values, variance: Values) -> None:
        count = math.prod(self.x.shape) // mean.size
        unbiased = variance * count / max(count - 1, 1)
        for old, new, latest in (self.old_mean, self.new_mean, mean), (self.old_variance, self.new_variance, unbiased):
            if old and self.momentum:
                running = run.load(old).copy()
                update_average(running, latest, run.load(self.momentum).item())
                run.store(new, running)

    def compute(self, run: Evaluation) -> None:
        if self._given_statistics:
            mean, inverse = map(run.load, self._given_statistics)
        else:
            mean, variance = statistics(run.load(self.x), self.axes, centred=self.norm is not Norm.RMS)
            inverse = inverse_deviation(variance, _or_else(run, self.epsilon, 0).item())
            if self.trains:
                run.store(self.mean, mean)
                run.store(self.inverse, inverse)
                self._keep_running(run, mean, variance)
        scale, bias = _or_else(run, self.scale, 1), _or_else(run, self.bias, 0)
        run.store(self.y, normalised(run.load(self.x), scale, bias, mean, inverse))


@described(30)
class NormalizationBackward(Normalization):
    norm: Annotated[Norm, Attribute(2100, _NORM)]
    x: Annotated[Tensor, reads(2101)]
    mean: Annotated[Tensor | None, reads(2102)] = None
    inverse: Annotated[Tensor, reads(2103)]
    dy: Annotated[Tensor, reads(2104)]
    scale: Annotated[Tensor | None, reads(2105)] = None
    epsilon: Annotated[Tensor | None, reads(2106)] = None
    d_scale: Annotated[Tensor | None, writes(2107)] = None
    d_bias: Annotated[Tensor | None, writes(2108)] = None
    dx: Annotated[Tensor, writes(2109)]
    peers: Annotated[tuple[Tensor, ...], reads(2110, many=True)] = ()

    def check(self, thread: Thread) -> None:
        super().check(thread)
        require(self.x.shape == self.dy.shape == self.dx.shape, "the input and the gradients differ in shape")
        require(self.mean or self.norm is Norm.RMS, "the saved mean has not been set")

    @property
    def has_scale_and_bias(self) -> bool:
        return bool(self.scale and self.d_scale and self.d_bias)

    def compute(self, run: Evaluation) -> None:
        centred = self.norm is not Norm.RMS
        mean, inverse = _or_else(run, self.mean if centred else None, 0), run.load(self.inverse)
        parameter = self.scale or self.d_scale or self.d_bias or self.x
        scale = np.broadcast_to(_or_else(run, self.scale, 1), parameter.shape)
        found = gradients(self.axes, run.load(self.x), run.load(self.dy), scale, mean, inverse, centred)
        for tensor, values in zip((self.dx, self.d_scale, self.d_bias), found, strict=True):
            run.store(tensor, values)
