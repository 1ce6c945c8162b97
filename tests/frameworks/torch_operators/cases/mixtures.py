"""Operands of several types, and the results that nobody asked for."""

import torch
from torch.nn import functional

from . import BFLOAT, DOUBLE, FLOAT, HALF, aten, case, drawn, integers, with_gradients

FORMS = {"first": torch.contiguous_format, "last": torch.channels_last}


@case(dtype=[FLOAT, HALF, BFLOAT], autocast=[False, True])
def dirichlet_sums(dtype, autocast):
    with torch.autocast("cuda", enabled=autocast):
        sample = torch._sample_dirichlet(drawn(3, 4, dtype=dtype) + 2)
    return str(sample.dtype), sample.cpu().double().sum(-1).round()


def _statistics(dtype):
    return drawn(3, dtype=dtype), drawn(3, dtype=dtype) + 2


MIXED_NORMS = [(FLOAT, FLOAT, HALF), (FLOAT, FLOAT, DOUBLE), (HALF, HALF, FLOAT), (BFLOAT, FLOAT, BFLOAT)]
MIXED_NORMS += [(BFLOAT, BFLOAT, FLOAT), (BFLOAT, FLOAT, FLOAT), (HALF, FLOAT, HALF), (DOUBLE, DOUBLE, FLOAT)]
MIXED_NORMS += [(HALF, None, FLOAT), (HALF, None, HALF), (FLOAT, None, HALF), (DOUBLE, None, FLOAT)]


@case(types=MIXED_NORMS, form=FORMS, training=[True, False], call=["public", "native"])
def mixed_batch_norm(types, form, training, call):
    """The types are those of the values, the parameters and the running statistics."""
    values = drawn(2, 3, 2, 2, dtype=types[0]).to(memory_format=FORMS[form]).requires_grad_()
    parameters = [drawn(3, dtype=types[1], grad=True) for _ in range(2)] if types[1] else [None, None]
    running = _statistics(types[2])
    if call == "public":
        result = functional.batch_norm(values, *running, *parameters, training)
    else:
        result = aten.native_batch_norm(values, *parameters, *running, training, 0.1, 1e-5)[0]
    weights = drawn(*result.shape, dtype=result.dtype).to(memory_format=FORMS[form])
    gradients = torch.autograd.grad(result, [values, *filter(torch.is_tensor, parameters)], weights)
    return result, [each.contiguous() for each in gradients], running


@case(types=[each for each in MIXED_NORMS if each[1]])
def mixed_batch_norm_with_update(types):
    values, weight, bias = (drawn(*shape, dtype=dtype, grad=True) for shape, dtype in _shapes_and(types))
    running = _statistics(types[2])
    result = aten._batch_norm_with_update(values, weight, bias, *running, 0.1, 1e-5)[0]
    return with_gradients(result, values, weight, bias), running


def _shapes_and(types):
    return ((2, 3, 2, 2), types[0]), ((3,), types[1]), ((3,), types[1])


@case(types=[(FLOAT, HALF), (HALF, FLOAT), (BFLOAT, HALF), (BFLOAT, DOUBLE)])
def bias_of_another_type(types):
    dtype, bias = types[0], drawn(2, dtype=types[1])
    return aten.slow_conv_dilated2d(drawn(1, 2, 4, 4, dtype=dtype), drawn(2, 2, 2, 2, dtype=dtype), [2, 2], bias)


@case(types=[(FLOAT, DOUBLE), (DOUBLE, FLOAT), (HALF, FLOAT), (BFLOAT, HALF)])
def mixed_gelu_backward(types):
    return aten.gelu_backward(drawn(8, dtype=types[0]), drawn(8, dtype=types[1]))


@case(dtype=[FLOAT, HALF, BFLOAT, DOUBLE])
def fake_quantise_with_narrow_scales(dtype):
    scales = drawn(3, dtype=BFLOAT).abs() / 8
    return torch.fake_quantize_per_channel_affine(drawn(3, 4, dtype=dtype), scales, integers([1, 2, 3]), 0, 0, 255)


@case(tests=[2, 14, 15], invert=[False, True])
def complex_halves_in(tests, invert):
    values = torch.complex(drawn(20), drawn(20)).to(torch.complex32)
    return torch.isin(values, values[:tests], invert=invert)


@case(odd=["key", "value"])
def attention_on_bytes_of_another_type(odd):
    operands = {name: drawn(1, 4, 2, 8, dtype=HALF) for name in ("query", "key", "value")}
    operands[odd] = operands[odd].view(BFLOAT)
    return aten._efficient_attention_forward(*operands.values(), None, None, None, None, None, 0.0, 0)[0]


UNIQUE = {
    "flat": lambda values, *wanted: aten._unique2(values, True, *wanted),
    "rows": lambda values, *wanted: aten.unique_dim(values, 0, True, *wanted),
    "consecutive": lambda values, *wanted: aten.unique_consecutive(values, *wanted),
    "consecutive rows": lambda values, *wanted: aten.unique_consecutive(values, *wanted, 0),
}


@case(form=UNIQUE, dtype=[torch.bool, torch.int32], inverse=[False, True], counts=[False, True])
def unique_as_asked(form, dtype, inverse, counts):
    return UNIQUE[form](integers([[1, 0], [1, 0], [0, 2], [1, 0]], dtype), inverse, counts)


@case(dtype=[HALF, BFLOAT, torch.complex32], inner=[0, 2])
def sampled_product_of_narrow_floats(dtype, inner):
    pattern = torch.eye(3).to(dtype).cuda().to_sparse_csr()
    return torch.sparse.sampled_addmm(pattern, drawn(3, inner, dtype=dtype), drawn(inner, 3, dtype=dtype)).values()


@case(dtype=[HALF, BFLOAT, torch.int32], form=["csr", "bsr"])
def sparse_times_vector(dtype, form):
    dense = (drawn(4, 4) * 4).relu().to(dtype)
    return torch.mv(dense.to_sparse_bsr(2) if form == "bsr" else dense.to_sparse_csr(), drawn(4).sign().to(dtype))
