"""The CUDA kernel of an operator that is computed on the CPU."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C import DisableTorchFunction

from .. import device
from . import graphs, streams
from .adapting import adapted
from .calls import Call, on_one_gpu
from .declaring import Kernel
from .placement import mixed_devices
from .profiling import unprofiled
from .signatures import Signature, overload, signature_of
from .unwritten import Outcome, StandIn
from .views import allocate_like, host_view, plain_dispatch, prepare_to_fill, to_gpu, view_to_read
from .waiting import makes_host_wait
from .watching import Watch

__tracebackhide__ = True

Make = Callable[[Tensor, int], Tensor]  # a tensor on that GPU, from a model
_CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


class Bridged:
    """`kernel` takes the place of the operator's CPU kernel. The schema is read on the first call."""

    def __init__(self, name: str, kernel: Kernel | None = None) -> None:
        self.name = name
        self._kernel = kernel

    @functools.cached_property
    def operator(self) -> torch._ops.OpOverload:
        return overload(self.name)

    @functools.cached_property
    def signature(self) -> Signature:
        return signature_of(self.operator)

    @functools.cached_property
    def kernel(self) -> Kernel:
        if self._kernel:
            return adapted(self.operator, self._kernel)
        if torch._C._dispatch_has_computed_kernel_for_dispatch_key(self.operator.name(), "CPU"):
            return adapted(self.operator, self.operator._op)
        raise not_supported(self.name, "it has no CPU kernel")

    def __call__(self, *args: object, **kwargs: object) -> object:
        with plain_dispatch(), DisableTorchFunction(), unprofiled():
            signature = self.signature
            if signature.is_pure and streams.is_idle() and (found := on_one_gpu(signature, args)):
                gpu, views = found  # the commonest case, spared the general one's time
                results = self.kernel(*views, **kwargs)
                return to_gpu(results, gpu) if isinstance(results, Tensor) else _converted(to_gpu, gpu, [], results)
            return self._in_turn(args, kwargs)

    def _in_turn(self, args: Sequence[object], kwargs: dict[str, object]) -> object:
        signature = self.signature
        call = Call(signature, args, kwargs, host_view if signature.writes else view_to_read)
        if call.stray and signature.is_foreach:
            return self.operator.redispatch(_CPU_KEY, *args, **kwargs)  # one tensor after another, as on a card
        if call.stray:
            raise mixed_devices(call.gpu, call.stray)
        if signature.is_foreach:  # autograd leaves it to these kernels to note that they write
            torch._C._increment_version([tensor for tensor, _ in call.writes])
        turn = streams.await_turn(call.gpu)
        if turn == streams.CAPTURED:
            return self._capture(call, args, kwargs)
        watch, began = None, 0
        if turn == streams.WATCHED:
            watch = Watch(self.operator, call, args, kwargs, functools.partial(self._try, args, kwargs))
            began = time.monotonic_ns()
        for tensor in call.overwritten:
            prepare_to_fill(tensor)
        try:
            results = self.kernel(*call.args, **call.kwargs)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            call = Call(signature, args, kwargs, _copy_of)
            results = self.kernel(*call.args, **call.kwargs)
        written = [_settle(tensor, stand_in) for tensor, stand_in in call.writes]
        results = self._results(call, results, to_gpu, written)
        if watch:
            watch.submit(written, began)
            if makes_host_wait(self.operator, args, kwargs):
                torch.cuda.current_stream(call.gpu).synchronize()
        return results

    def _try(self, args: Sequence[object], kwargs: dict[str, object], stand_in: StandIn) -> Outcome:
        """Computes it on stand-ins of the caller's, and leaves the results on the CPU."""
        call = Call(self.signature, args, kwargs, stand_in)
        results = self.kernel(*call.args, **call.kwargs)
        tensors = [written for _, written in call.writes]
        self._results(call, results, lambda result, _: result, tensors)
        return Outcome(tensors, results if isinstance(results, int | float | complex) else None)

    def _results(self, call: Call, results: object, make: Make, made: list[Tensor]) -> object:
        """The results as the program gets them. New tensors come from `make`, and are added to `made`."""
        convert = functools.partial(_converted, make, call.gpu, made)
        aliases = self.signature.aliases
        if len(aliases) == 1:
            return call.written_by_name[aliases[0]] if aliases[0] else convert(results)
        if not aliases:
            return None
        assert isinstance(results, list | tuple)
        pairs = zip(aliases, results, strict=True)
        return tuple(call.written_by_name[alias] if alias else convert(result) for alias, result in pairs)

    def _capture(self, call: Call, args: Sequence[object], kwargs: dict[str, object]) -> object:
        """Nothing is computed now. The graph keeps addresses and not tensors, as a card's does."""
        if makes_host_wait(self.operator, args, kwargs):
            torch.cuda.current_stream(call.gpu).synchronize()  # which raises the card's error
        shapes: object = [None] * len(self.signature.aliases)
        if not all(self.signature.aliases) or any(not tensor.numel() for tensor, _ in call.writes):
            model = Call(self.signature, args, kwargs, graphs.without_data, graphs.META)
            try:
                shapes = self.operator(*model.args, **model.kwargs)
            except NotImplementedError:  # it has no meta kernel
                model = Call(self.signature, args, kwargs, graphs.with_zeros)
                shapes = self.kernel(*model.args, **model.kwargs)
            for tensor, stand_in in model.writes:
                _reshape(tensor, stand_in)
        call = Call(self.signature, graphs.frozen(args), graphs.frozen(kwargs))
        made: list[Tensor] = []
        results = self._results(call, shapes, allocate_like, made)
        written = [tensor for tensor, _ in call.writes]
        compute = functools.partial(self.kernel, *call.args, **call.kwargs)
        node = graphs.Node(
            self.operator.name(), compute, [] if all(self.signature.aliases) else list(map(host_view, made))
        )
        graphs.add(call.gpu, self.operator._schema.name, call.reads, written + made, node)
        return results


def not_supported(name: str, reason: str) -> NotImplementedError:
    """Makes the run fail too, in case the program catches the error."""
    name = name if "::" in name else f"aten::{name}"
    message = f"vgpu cannot compute PyTorch's operator {name} on a GPU: {reason}."
    device.report_not_done(name, message)
    return NotImplementedError(message)


def _converted(make: Make, gpu: int, made: list[Tensor], result: object) -> object:
    """Not a closure: one that calls itself would keep the tensors alive until the next garbage collection."""
    if isinstance(result, Tensor):
        made.append(make(result, gpu))
        return made[-1]
    return [_converted(make, gpu, made, each) for each in result] if isinstance(result, (list, tuple)) else result


def _copy_of(tensor: Tensor) -> Tensor:
    return host_view(tensor).clone()


def _reshape(tensor: Tensor, model: Tensor) -> None:
    if model.shape != tensor.shape:
        tensor.resize_(model.shape).as_strided_(model.shape, model.stride())


def _settle(tensor: Tensor, stand_in: Tensor) -> Tensor:
    """Brings a written tensor up to date, where the kernel did not work on its very memory or has resized it."""
    if stand_in.shape != tensor.shape or stand_in.untyped_storage().resizable():
        values = stand_in.clone()
        _reshape(tensor, values)
        host_view(tensor).copy_(values)
    return tensor
