"""Where CUDA's kernel and the CPU's give different answers, or only one gives any."""

import torch

from . import BFLOAT, DOUBLE, FLOAT, HALF, aten, case, drawn, integers

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
EXTREMES = [torch.nan, torch.inf, -torch.inf, 3e9, -3e9, 1e19, -1e19, 300.5, -1.5, 70000.0]


@case(dtype=INTEGERS, name=["floor_divide", "remainder", "fmod", "trunc"])
def division_by_zero(dtype, name):
    left, right = integers([7, 0, -7, 7]).to(dtype), integers([0, 0, 0, 2], dtype)
    return torch.div(left, right, rounding_mode=name) if name == "trunc" else getattr(torch, name)(left, right)


@case(source=[FLOAT, DOUBLE, HALF], target=[*INTEGERS, torch.uint32, torch.float8_e4m3fn, torch.float8_e5m2])
def conversion(source, target):
    return torch.tensor(EXTREMES).to(source).cuda().to(target)


@case(shape=[(3, 3), (2, 3, 4), (4, 3)])
def lu_without_pivots(shape):
    matrix = drawn(*shape)
    return torch.linalg.lu_factor_ex(matrix, pivot=False), torch.linalg.lu(matrix, pivot=False)


@case(driver=[None, "gels", "gelsd"], shape=[(5, 3), (3, 5)])
def least_squares(driver, shape):
    return torch.linalg.lstsq(drawn(*shape), drawn(shape[0], 2), driver=driver)


@case(driver=["gesvd", "gesvdj", "gesvda", "other"])
def singular_values(driver):
    return torch.linalg.svdvals(drawn(4, 3), driver=driver)


@case(size=[8, 6], dtype=[HALF, BFLOAT])
def half_fft(size, dtype):
    spectrum = torch.fft.rfft(drawn(2, size, dtype=dtype))
    return spectrum, torch.fft.ifft(spectrum[:, :4]), torch.fft.irfft(spectrum)


@case(dtype=[torch.int32, torch.int64, FLOAT])
def histogram(dtype):
    values = integers([1, 2, 2, 5, 9, 7], dtype)
    return torch.histc(values, 4), torch.histc(values, 3, 2, 8), torch.bincount(values.long(), values)


@case(dtype=[HALF, BFLOAT], name=["sum", "mean", "cumsum", "norm", "var", "prod", "logsumexp"])
def long_reduction(dtype, name):
    values = drawn(5000, 2, dtype=dtype) / 64 + 1
    return getattr(torch, name)(values, dim=0).flatten()[-2:]


@case(dtype=[HALF, BFLOAT], name=["index_add", "scatter_add", "index_put", "embedding"])
def long_accumulation(dtype, name):
    """Atomic additions round after each term, and stop growing."""
    total, ones, index = drawn(2, 1, dtype=dtype) * 0, drawn(3000, 1, dtype=dtype) * 0 + 1, integers([0] * 3000).long()
    return {
        "index_add": lambda: total.index_add(0, index, ones),
        "scatter_add": lambda: total.scatter_add(0, index[:, None], ones),
        "index_put": lambda: total.index_put([index], ones, accumulate=True),
        "embedding": lambda: aten.embedding_dense_backward(ones, index, 2, -1, False),
    }[name]()


@case()
def masked_scale():
    return aten._masked_scale(drawn(5), (drawn(5) > 0).byte(), 2.0)


@case()
def chunked_copies():
    parts = [drawn(2), drawn(3)]
    torch.split_with_sizes_copy(drawn(5), [2, 3], out=parts)
    return torch._chunk_cat([drawn(5, 2), drawn(3)], 0, 2), parts


@case()
def chunks_to_float():
    return torch._chunk_cat([drawn(4, 2, dtype=BFLOAT), drawn(3, dtype=BFLOAT)], 0, 2, out=drawn(2, 6))


@case(name=["cumsum", "histc", "kthvalue", "median", "bincount", "put", "grid_sample", "avg_pool3d", "index_add"])
def deterministic_mode(name):
    values, index = drawn(1, 1, 2, 2, grad=True), integers([0, 0]).long()
    action = {
        "cumsum": lambda: values.cumsum(2),
        "histc": lambda: values.detach().histc(),
        "kthvalue": lambda: values.kthvalue(1),
        "median": lambda: values.median(2),
        "bincount": lambda: index.bincount(drawn(2)),
        "put": lambda: values.put(index, drawn(2), accumulate=True),
        "grid_sample": lambda: torch.grid_sampler(values, values, 0, 0, False).sum().backward(),
        "avg_pool3d": lambda: torch.nn.functional.avg_pool3d(values, 1).sum().backward(),
        "index_add": lambda: values.index_add(2, index, values),
    }[name]
    torch.use_deterministic_algorithms(True)
    try:
        action()
    finally:
        torch.use_deterministic_algorithms(False)
