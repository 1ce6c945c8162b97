"""The calls that convolve, and those that choose an algorithm for it."""

from collections.abc import Callable
from ctypes import Structure, c_float, c_int, c_size_t
from functools import partial
from typing import Annotated, Any

import numpy as np

from vgpu.api.libraries.dnn.activation import ActivationHandle, Curve
from vgpu.api.libraries.dnn.algorithms import ALGORITHMS, CHOSEN, Algorithm, Problem
from vgpu.api.libraries.dnn.convolution import Convolution, ConvolutionHandle
from vgpu.api.libraries.dnn.library import Blend, Handle, at, compute, cudnn, submit
from vgpu.api.libraries.dnn.passes import Passes
from vgpu.api.libraries.dnn.tensors import (
    Filter,
    Tensor,
    axes_of_one,
    require_alike,
    require_broadcast,
    require_one_type,
)
from vgpu.api.libraries.elements import Values, widened
from vgpu.api.libraries.operands import Array
from vgpu.api.thread import Thread
from vgpu.api.types import Int, Out, Pointer, Size
from vgpu.device.status import Status, require


class Performance(Structure):
    _fields_ = (
        ("algo", c_int),
        ("status", c_int),
        ("time", c_float),
        ("memory", c_size_t),
        ("determinism", c_int),
        ("mathType", c_int),
        ("reserved", c_int * 3),
    )


def _declare_pass(name: str, roles: str, function: Callable[[Passes, Values, Values], Values]) -> None:
    """`roles` says which of x, w and y are the two inputs and the output."""
    algorithms = ALGORITHMS[name]
    kinds: dict[str, Any] = {"algorithm": Annotated[Algorithm, algorithms]}
    kinds |= {place: Filter if role == "w" else Tensor for place, role in zip(("a", "b", "c"), roles, strict=True)}

    def entry(*patterns: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
        def declare(call: Callable[..., None]) -> Callable[..., None]:
            call.__annotations__ = {key: kinds.get(key, hint) for key, hint in call.__annotations__.items()}
            return cudnn.entry(*(pattern.format(f"Convolution{name}") for pattern in patterns))(call)

        return declare

    def problem(convolution: Convolution, *operands: Array) -> Problem:
        return Problem(convolution, **dict(zip(roles, operands, strict=True)))

    @entry("cudnnGet{}AlgorithmMaxCount")
    def most(thread: Thread, session: Handle, count: Out[Int]) -> None:
        count.set(len(algorithms.modelled))

    @entry("cudnnGet{}Algorithm_v7", "cudnnFind{}Algorithm")
    def choose(
        thread: Thread, session: Handle, a: Array, b: Array, convolution: ConvolutionHandle, c: Array, room: Int,
        count: Out[Int], found: Out[Performance],
    ) -> None:  # fmt: skip
        """Nothing is timed."""
        require(room > 0, "there is no room for an answer")
        problem(convolution, a, b, c).check(algorithms.modelled[CHOSEN])
        count.set(1)
        found.set(Performance(CHOSEN, 0, -1, algorithms.modelled[CHOSEN].work_size, True, convolution.math))

    @entry("cudnnFind{}AlgorithmEx")
    def choose_with_data(
        thread: Thread, session: Handle, a: Array, _a_data: Pointer, b: Array, _b_data: Pointer,
        convolution: ConvolutionHandle, c: Array, _c_data: Pointer, room: Int, count: Out[Int], found: Out[Performance],
        _work: Pointer, _work_size: Size,
    ) -> None:  # fmt: skip
        choose(thread, session, a, b, convolution, c, room, count, found)

    @entry("cudnnGet{}WorkspaceSize")
    def size_of_work(
        thread: Thread, session: Handle, a: Array, b: Array, convolution: ConvolutionHandle, c: Array,
        algorithm: Algorithm, size: Out[Size],
    ) -> None:  # fmt: skip
        problem(convolution, a, b, c).check(algorithm)
        size.set(algorithm.work_size)

    @entry("cudnn{}")
    def convolve(
        thread: Thread, session: Handle, alpha: Pointer, a: Array, a_data: Pointer, b: Array, b_data: Pointer,
        convolution: ConvolutionHandle, algorithm: Algorithm, work: Pointer, work_size: Size, beta: Pointer, c: Array,
        c_data: Pointer,
    ) -> None:  # fmt: skip
        output, *inputs = at(c, c_data), at(a, a_data), at(b, b_data)
        passes = problem(convolution, a, b, c).passes(thread, algorithm, work, work_size)
        compute(thread, session, alpha, beta, output, partial(function, passes), *inputs)


_declare_pass("Forward", "xwy", Passes.forward)
_declare_pass("BackwardData", "wyx", Passes.backward_data)
_declare_pass("BackwardFilter", "xyw", Passes.backward_filter)


@cudnn.entry
def cudnnConvolutionBackwardBias(
    thread: Thread, session: Handle, alpha: Pointer, dy: Tensor, dy_data: Pointer, beta: Pointer, db: Tensor,
    db_data: Pointer,
) -> None:  # fmt: skip
    require_broadcast(db, dy)
    require_one_type(db, dy)
    function = partial(np.sum, axis=axes_of_one(db), keepdims=True)
    compute(thread, session, alpha, beta, at(db, db_data), function, at(dy, dy_data))


@cudnn.entry
def cudnnConvolutionBiasActivationForward(
    thread: Thread, session: Handle, alpha: Pointer, x: Tensor, x_data: Pointer, w: Filter, w_data: Pointer,
    convolution: ConvolutionHandle, algorithm: Annotated[Algorithm, ALGORITHMS["Forward"]], work: Pointer,
    work_size: Size, z_factor: Pointer, z: Tensor, z_data: Pointer, bias: Tensor, bias_data: Pointer,
    activation: ActivationHandle, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    operands = at(y, y_data).output, at(x, x_data), at(w, w_data), at(z, z_data), at(bias, bias_data)
    passes = Problem(convolution, x, w, y).passes(thread, algorithm, work, work_size)
    require(
        activation.curve in (Curve.RELU, Curve.IDENTITY), "only ReLU and the identity are fused", Status.NOT_SUPPORTED
    )
    require_broadcast(bias, y)
    require_alike(z, y)
    blend = Blend(thread, alpha, z_factor, y)

    def run(y: Values, x: Values, w: Values, z: Values, bias: Values) -> None:
        total = widened(z).copy()
        blend.store(total, passes.forward(widened(x), widened(w)))
        y[...] = activation.forward(total + widened(bias))

    submit(thread, session, run, *operands)
