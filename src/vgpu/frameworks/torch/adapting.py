"""Makes a kernel on the CPU take, refuse and give what a card's does."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .card_types import CONVERTED, NARROW, REFUSED, UNMIXED, WIDENED, WIDENED_FOR_NUMBERS
from .declaring import Kernel
from .widening import deliver, widened

# The CPU's results follow an input whose channels are last, and a card's do not.
_CONTIGUOUS = {
    *("channel_shuffle", "_slow_conv2d_forward", "_slow_conv2d_backward", "slow_conv_transpose2d"),
    *(
        f"{kind}_pad{rank}d{way}"
        for kind in ("reflection", "replication")
        for rank in "23"
        for way in ("", "_backward")
    ),
}
_MIXING = {
    "fake_quantize_per_channel_affine_cachemask",
    "isin",
    "prod",
    "sum",
}  # widened, with operands of several types
_TYPE_NAMES = {
    **{torch.bool: "Bool", torch.uint8: "Byte", torch.int8: "Char", torch.int16: "Short", torch.int32: "Int"},
    **{torch.int64: "Long", torch.uint16: "UInt16", torch.uint32: "UInt32", torch.uint64: "UInt64"},
    **{torch.float16: "Half", torch.bfloat16: "BFloat16", torch.float32: "Float", torch.float64: "Double"},
    **{torch.complex32: "ComplexHalf", torch.complex64: "ComplexFloat", torch.complex128: "ComplexDouble"},
    **{torch.float8_e4m3fn: "Float8_e4m3fn", torch.float8_e5m2: "Float8_e5m2"},
}


def no_kernel(kernel: str, dtype: torch.dtype) -> NotImplementedError:
    return NotImplementedError(f"\"{kernel}\" not implemented for '{_TYPE_NAMES.get(dtype, dtype)}'")


def require_same_type(first: Tensor, *others: Tensor | None) -> None:
    for other in others:
        if other is not None and other.dtype != first.dtype:
            expected, found = (_TYPE_NAMES.get(each.dtype, each.dtype) for each in (first, other))
            raise RuntimeError(f"expected scalar type {expected} but found {found}")


def adapted(operator: torch._ops.OpOverload, kernel: Kernel) -> Kernel:
    name = operator._opname.removesuffix("_")
    outs = [argument.name for argument in operator._schema.arguments if argument.is_out]
    if outs and inspect.isfunction(kernel) and not _takes_keywords(kernel, outs):
        kernel = functools.partial(_into_outs, kernel, outs)
    if name in _CONTIGUOUS and not outs:
        kernel = functools.partial(_contiguous, kernel)
    if name in UNMIXED:
        kernel = functools.partial(_unmixed, kernel)
    if name in WIDENED_FOR_NUMBERS:
        kernel = functools.partial(_with_exact_numbers, kernel, _WithCardTypes(operator, name, kernel, NARROW))
    for key in (name, f"{name}.{operator._overloadname}"):
        if key in REFUSED or key in WIDENED:
            kernel = _WithCardTypes(operator, key, kernel, WIDENED.get(key, set()))
    return kernel


def _takes_keywords(kernel: Kernel, names: Sequence[str]) -> bool:
    parameters = inspect.signature(kernel).parameters
    return names[0] in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _into_outs(kernel: Kernel, outs: Sequence[str], /, *args: object, **kwargs: object) -> object:
    targets = [kwargs.pop(name) for name in outs]
    results = kernel(*args, **kwargs)
    return _delivered(results if isinstance(results, tuple) else (results,), targets)


def _delivered(results: Sequence[Tensor], targets: Sequence[Tensor]) -> object:
    for result, target in zip(results, targets, strict=True):
        if result.dtype != target.dtype:
            raise RuntimeError(f"Expected out tensor to have dtype {result.dtype}, but got {target.dtype} instead")
        deliver(result, target)
    return targets[0] if len(targets) == 1 else tuple(targets)


def _contiguous(kernel: Kernel, /, *args: object, **kwargs: object) -> object:
    return tree_map_only(Tensor, Tensor.contiguous, kernel(*args, **kwargs))


def _unmixed(kernel: Kernel, /, *args: object, **kwargs: object) -> object:
    require_same_type(*(each for each in args if isinstance(each, Tensor)))
    return kernel(*args, **kwargs)


def _with_exact_numbers(kernel: Kernel, widening: Kernel, /, *args: object, **kwargs: object) -> object:
    has_number = "alpha" in kwargs or not (isinstance(args[0], Tensor) and isinstance(args[1], Tensor))
    return (widening if has_number else kernel)(*args, **kwargs)


def _promoted(operands: Sequence[object]) -> torch.dtype:
    result, *others = operands
    for other in others:
        has_axes = any(isinstance(each, Tensor) and each.dim() for each in (result, other))
        result = torch.empty([1] * has_axes, dtype=torch.result_type(result, other))
    assert isinstance(result, Tensor)
    return result.dtype


class _WithCardTypes:
    """A pointwise kernel is chosen by its operands' common type, and any other by `dtype` or by its first tensor."""

    def __init__(self, operator: torch._ops.OpOverload, name: str, kernel: Kernel, narrow: set[torch.dtype]) -> None:
        self._schema, self._kernel, self._refusal = operator._schema, kernel, REFUSED.get(name)
        self._special = narrow | (self._refusal.types if self._refusal else set())
        self._promotes = torch.Tag.pointwise in operator.tags
        self._mixes = self._promotes or name in _MIXING
        self._converted = CONVERTED.get(name)

    def __call__(self, *args: object, **kwargs: object) -> object:
        for value in (*args, *kwargs.values()) if kwargs else args:
            if (value.dtype if isinstance(value, Tensor) else type(value) is torch.dtype and value) in self._special:
                return self._with_special_type(args, kwargs)
        return self._kernel(*args, **kwargs)

    def _with_special_type(self, args: Sequence[object], kwargs: dict[str, object]) -> object:
        pairs = list(zip(self._schema.arguments, args, strict=False))
        typed = [value for argument, value in pairs if argument.name != self._converted or argument.is_write]
        tensors = [value for value in (*typed, *kwargs.values()) if isinstance(value, Tensor)]
        operands = [value for argument, value in pairs if str(argument.type) in ("Tensor", "number")]
        dtype: torch.dtype = _promoted(operands) if self._promotes else kwargs.get("dtype") or tensors[0].dtype
        if self._refusal and dtype in self._refusal.types:
            if all(each.numel() for each in args if isinstance(each, Tensor)):  # or else a card launches nothing
                raise no_kernel(self._refusal.kernel, dtype)
        elif dtype in self._special:
            if not self._mixes and dtype.is_floating_point:
                require_same_type(*(each for each in tensors if each.is_floating_point()))
            return widened(self._schema, self._kernel, dtype, args, kwargs)
        return self._kernel(*args, **kwargs)
