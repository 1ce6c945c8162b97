import torch
from torch import nn
from torch.nn import functional

from . import BFLOAT, DOUBLE, FLOAT, HALF, case, drawn, integers, with_gradients

E4, E5 = torch.float8_e4m3fn, torch.float8_e5m2
PRODUCTS = {
    "mm": (torch.mm, (48, 64), (64, 40)),
    "small mm": (torch.mm, (4, 8), (8, 4)),
    "odd mm": (torch.mm, (47, 63), (63, 41)),
    "one row": (torch.mm, (1, 64), (64, 40)),
    "mv": (torch.mv, (48, 64), (64,)),
    "linear": (functional.linear, (48, 64), (40, 64), (40,)),
    "bmm": (torch.bmm, (3, 48, 64), (3, 64, 40)),
    "small bmm": (torch.bmm, (3, 16, 16), (3, 16, 16)),
    "baddbmm": (torch.baddbmm, (3, 48, 40), (3, 48, 64), (3, 64, 40)),
    "addbmm": (torch.addbmm, (48, 40), (3, 48, 64), (3, 64, 40)),
    "conv2d": (functional.conv2d, (8, 32, 16, 16), (32, 32, 3, 3)),
    "small conv2d": (functional.conv2d, (2, 3, 8, 8), (4, 3, 3, 3)),
    "pointwise conv2d": (functional.conv2d, (2, 16, 8, 8), (16, 16, 1, 1)),
    "depthwise": (lambda *pair: functional.conv2d(*pair, groups=32), (8, 32, 32, 32), (32, 1, 3, 3)),
    "conv3d": (functional.conv3d, (2, 8, 6, 6, 6), (8, 8, 3, 3, 3)),
    "conv_transpose2d": (functional.conv_transpose2d, (8, 32, 16, 16), (32, 32, 3, 3)),
    "attention": (functional.scaled_dot_product_attention, *[(2, 2, 48, 32)] * 3),
}


def is_rounded(ours, exact):
    return bool((ours.cpu().to(exact.dtype) - exact).norm() > 3e-5 * exact.norm())


@case(name=PRODUCTS, setting=["default", "high", "medium", "none"])
def tf32(name, setting):
    """Whether the result and the first two gradients are as far from the exact ones as TF32 puts them."""
    function, *shapes = PRODUCTS[name]
    ours = [drawn(*shape, grad=True) for shape in shapes]
    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in ours]
    torch.set_float32_matmul_precision(setting if setting in ("high", "medium") else "highest")
    try:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=setting != "none"):
            results = function(*ours), function(*exact)
            weight = drawn(*results[0].shape)
            torch.autograd.backward(results, [weight, weight.cpu().double()])
    finally:
        torch.set_float32_matmul_precision("highest")
    return is_rounded(*results), [is_rounded(a.grad, b.grad) for a, b in zip(ours[:2], exact, strict=False)]


@case(allowed=[True, False], size=[8, 64])
def tf32_recurrent(allowed, size):
    layer, steps = nn.LSTM(size, size), drawn(4, size // 2, size)
    exact = layer.double()(steps.cpu().double())[0]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=allowed):
        return is_rounded(layer.to("cuda", FLOAT)(steps)[0], exact)


@case(dtype=[HALF, BFLOAT, FLOAT, DOUBLE], result=[FLOAT, HALF])
def product_to_type(dtype, result):
    left, right = drawn(2, 3, 8, dtype=dtype), drawn(2, 8, 4, dtype=dtype)
    return torch.mm(left[0], right[0], result), torch.bmm(left, right, result)


@case(added=[HALF, FLOAT, BFLOAT], batched=[False, True])
def added_product_to_type(added, batched):
    operands = drawn(2, 3, 4, dtype=added), drawn(2, 3, 8, dtype=HALF), drawn(2, 8, 4, dtype=HALF)
    if batched:
        return torch.baddbmm(*operands, FLOAT, beta=2, alpha=3)
    return torch.addmm(*(operand[0] for operand in operands), FLOAT, beta=2, alpha=3)


@case(gelu=[False, True], dtype=[FLOAT, HALF])
def activated_product(gelu, dtype):
    operands = [drawn(*shape, dtype=dtype) * 2 for shape in ((8,), (4, 8), (8, 8))]
    return torch._addmm_activation(*operands, use_gelu=gelu)


@case(sizes=[(24, 16, 8), (16, 16, 8), (24, 12, 8), (24, 16, 4)])
def integer_product(sizes):
    rows, inner, columns = sizes
    return torch._int_mm((drawn(rows, inner) * 127).char(), (drawn(columns, inner) * 127).char().t())


def scales(*shape):
    return drawn(*shape) + 2


@case(types=[(E4, E4), (E4, E5), (E5, E4), (E5, E5), (HALF, HALF)], result=[None, BFLOAT, FLOAT])
def scaled_product(types, result):
    left, right = drawn(3, 32, dtype=types[0]), drawn(16, 32, dtype=types[1]).t()
    return torch._scaled_mm(left, right, scales(), scales(), out_dtype=result)


@case(form=["rows", "bias", "float bias", "result scale", "by rows", "inner", "columns", "wrong scales", "overflow"])
def scaled_product_forms(form):
    inner, columns = 24 if form == "inner" else 32, 8 if form == "columns" else 16
    left, right = drawn(3, inner, dtype=E4), drawn(columns, inner, dtype=E4).t()
    factors = {"rows": [(3, 1), (1, 16)], "wrong scales": [(3,), (16,)]}.get(form, [(), ()])
    options = {
        "bias": {"bias": drawn(16, dtype=BFLOAT)},
        "float bias": {"bias": drawn(16), "out_dtype": FLOAT},
        "result scale": {"scale_result": scales(), "out_dtype": E4},
        "overflow": {"out_dtype": E4},
    }.get(form, {})
    right = right.contiguous() if form == "by rows" else right
    factors = [scales(*shape) * (30 if form == "overflow" else 1) for shape in factors]
    return torch._scaled_mm(left, right, *factors, **{"out_dtype": BFLOAT, **options})


@case(form=["1x128 128x128", "1x128 1x128", "128x128 1x128"], version=[1, 2])
def block_scaled_product(form, version):
    left, right = drawn(256, 512, dtype=E4), drawn(256, 512, dtype=E4).t()
    first, second = form.split()
    factors = (
        scales(4, 256).t() if first == "1x128" else scales(2, 4),
        scales(4, 256) if second == "1x128" else scales(2, 4).t(),
    )
    if version == 1:
        return torch._scaled_mm(left, right, *factors, out_dtype=FLOAT)[::37, ::41]
    recipes = [getattr(functional.ScalingType, f"BlockWise{name}") for name in (first, second)]
    factors = factors[0] if first == "1x128" else factors[0].t(), factors[1].t() if second == "1x128" else factors[1]
    result = functional.scaled_mm(left, right, factors[0], recipes[0], factors[1], recipes[1], output_dtype=FLOAT)
    return result[::37, ::41]


@case(recipe=["TensorWise", "RowWise"])
def scaled_product_by_recipe(recipe):
    left, right = drawn(3, 32, dtype=E4), drawn(16, 32, dtype=E4).t()
    first, second = (scales(3, 1), scales(1, 16)) if recipe == "RowWise" else (scales(1), scales(1))
    recipe = getattr(functional.ScalingType, recipe)
    return functional.scaled_mm(left, right, first, recipe, second, recipe, bias=drawn(16, dtype=BFLOAT))


GROUPS = {
    "rows": ((32, 16), (2, 16, 16), (32,), (2, 16)),
    "columns": ((2, 16, 16), (32, 16), (2, 16), (32,)),
    "inner": ((16, 32), (16, 32), (32,), (32,)),
    "batch": ((2, 16, 16), (2, 16, 16), (2, 16), (2, 16)),
}


@case(form=GROUPS, dtype=[BFLOAT, FLOAT])
def grouped_product(form, dtype):
    left, right = (drawn(*shape, dtype=dtype, grad=True) for shape in GROUPS[form][:2])
    return with_gradients(torch._grouped_mm(left, right.mT, None if form == "batch" else integers([16, 32])), left)


@case(form=GROUPS, version=[1, 2])
def scaled_grouped_product(form, version):
    left, right = (drawn(*shape, dtype=E4) for shape in GROUPS[form][:2])
    first, second = (scales(*shape) for shape in GROUPS[form][2:])
    ends, recipe = None if form == "batch" else integers([16, 32]), functional.ScalingType.RowWise
    if version == 1:
        return torch._scaled_grouped_mm(left, right.mT, first, second, ends, out_dtype=BFLOAT)
    return functional.scaled_grouped_mm(left, right.mT, first, recipe, second, recipe, offs=ends)


@case(tiles=[2, 4, 8])
def int4_product(tiles):
    weight = torch._convert_weight_to_int4pack(torch.randint(256, (16, 64), dtype=torch.uint8).cuda(), tiles)
    return weight, torch._weight_int4pack_mm(drawn(3, 128, dtype=BFLOAT), weight, 32, drawn(4, 16, 2, dtype=BFLOAT))


@case(dtype=[BFLOAT, FLOAT])
def int8_product(dtype):
    return torch._weight_int8pack_mm(drawn(3, 32, dtype=dtype), (drawn(8, 32) * 127).char(), drawn(8, dtype=dtype))
