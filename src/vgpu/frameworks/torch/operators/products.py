"""Matrix products, rounded as a card rounds them."""

from __future__ import annotations

import functools
import itertools

import torch
from torch import Tensor

from ..adapting import require_same_type
from ..card_types import NARROW
from ..declaring import on_host
from ..signatures import overload
from ..widening import widened
from . import vector_products
from .precision import as_tf32, has_tf32, tf32_override

_SINGLES = torch.float32, torch.complex64
_SMALL = 32  # cuBLAS uses no tensor cores for a batch whose sides are all below this
_FEW_ROWS = 4
_PLAIN = torch.ops.aten.mm.default, torch.ops.aten.addmm.default
_precision_of = torch._C._get_fp32_precision_getter


def _uses_tf32(left: Tensor, right: Tensor) -> bool:
    if not ((_precision_of("cuda", "matmul") == "tf32" or tf32_override() == "1") and has_tf32()):
        return False
    sides = *left.shape[-2:], *right.shape[-1:]
    is_small_batch = left.dim() == 3 and len(left) > 1 and max(sides) < _SMALL and not left.is_complex()
    return min(sides, default=0) > 1 and not is_small_batch


def _is_row_by_row(left: Tensor, right: Tensor) -> bool:
    """Every CPU has fast dot products of narrow floats, and widening the weights would cost more than the product."""
    return left.dim() == right.dim() == 2 and len(left) <= _FEW_ROWS and left.stride(1) == right.stride(0) == 1


def _product(operator: torch._ops.OpOverload, /, *operands: Tensor, **options: object) -> object:
    *added, left, right = operands
    if operator in _PLAIN and not options and vector_products.suits(left, right, *added):
        return vector_products.product(left, right, *added)
    if left.dtype in NARROW and not _is_row_by_row(left, right):
        require_same_type(*operands, options.get("out"))
        return widened(operator._schema, operator._op, left.dtype, operands, options)
    if left.dtype == right.dtype and left.dtype in _SINGLES and _uses_tf32(left, right):
        left, right = as_tf32(left), as_tf32(right)
    if _precision_of("mkldnn", "matmul") != "bf16":
        return operator._op(*added, left, right, **options)
    # "medium" precision lets some CPUs round floats to bfloat16, which a card never does.
    torch._C._set_fp32_precision_setter("mkldnn", "matmul", "ieee")
    try:
        return operator._op(*added, left, right, **options)
    finally:
        torch._C._set_fp32_precision_setter("mkldnn", "matmul", "bf16")


for _name in (
    *map("".join, itertools.product(("mm", "bmm"), ("", ".out"))),
    *map("".join, itertools.product(("addmm", "baddbmm", "addbmm"), ("", "_", ".out"))),
):
    on_host(_name)(functools.partial(_product, overload(_name)))


@on_host("_addmm_activation", "_addmm_activation.out")
def activated_product(*operands: Tensor, beta: float = 1, alpha: float = 1, use_gelu: bool = False) -> Tensor:
    """cuBLASLt's GELU is the approximation."""
    result = _product(torch.ops.aten.addmm.default, *operands, beta=beta, alpha=alpha)
    return torch.nn.functional.gelu(result, approximate="tanh") if use_gelu else torch.relu_(result)


def _to_type(operator: torch._ops.OpOverload, /, *args: Tensor | torch.dtype, **factors: float) -> object:
    *added, left, right, dtype = args
    if left.dtype != right.dtype:
        raise RuntimeError(f"input dtypes must be the same, but got {left.dtype} and {right.dtype}")
    if dtype != left.dtype and not (dtype == torch.float32 and left.dtype in NARROW):
        raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
    if any(each.dtype not in (dtype, left.dtype) for each in added):
        raise RuntimeError("self dtype must match either out_dtype or the factors' dtype")
    operands = [each.to(dtype) for each in (*added, left, right)]
    return _product(operator, *operands, **factors) if dtype == left.dtype else operator(*operands, **factors)


def _declare_to_type(name: str) -> None:
    @on_host(f"{name}.dtype", f"{name}.dtype_out")
    def to_type(*args: Tensor | torch.dtype, beta: float = 1, alpha: float = 1) -> object:
        return _to_type(overload(name), *args, **({"beta": beta, "alpha": alpha} if len(args) > 3 else {}))


for _name in ("mm", "bmm", "addmm", "baddbmm"):
    _declare_to_type(_name)
