"""Options that change a library's result. Unless a test says otherwise, the values are those that an H100 gave."""

import json
import sys
from pathlib import Path

import pytest
from support.programs import run

PRELUDE = """
import json, numpy as np
from ctypes import *
from calls import *
one, zero = scalar(1, "f4"), scalar(0, "f4")
floats = lambda *values: Device(np.array(values, "f4"))
integers = lambda *values: Device(np.array(values, "i4"))
show = lambda device: print(json.dumps([str(each) for each in device.get().ravel()]))
"""
DNN = """
dnn = Library("libcudnn.so.9", "cudnn")
h = dnn.create("Create")
def tensor(*shape):
    made = dnn.create("CreateTensorDescriptor")
    dnn.SetTensor4dDescriptor(made, 0, 0, 1, *shape)
    return made
"""


def shown(text, *options):
    result = run(*options, sys.executable, "-c", PRELUDE + text, cwd=Path(__file__).parent)
    assert (result.returncode, result.stderr) == (0, "")
    return [" ".join(json.loads(line)) for line in result.stdout.splitlines()]


def test_cudnn_follows_the_nan_mode_and_rounds_the_number_of_windows_up():
    assert shown(f"""{DNN}
x, y, top = floats(np.nan, -1, 2, 3), floats(0, 0, 0, 0), floats(0)
relu, pool = dnn.create("CreateActivationDescriptor"), dnn.create("CreatePoolingDescriptor")
for nans in (0, 1):
    dnn.SetActivationDescriptor(relu, 1, nans, c_double(0))
    dnn.ActivationForward(h, relu, one, tensor(1, 2, 2), x, zero, tensor(1, 2, 2), y)
    dnn.SetPooling2dDescriptor(pool, 0, nans, 2, 2, 0, 0, 2, 2)
    dnn.PoolingForward(h, pool, one, tensor(1, 2, 2), x, zero, tensor(1, 1, 1), top)
    show(y), show(top)
dnn.PoolingForward(h, pool, one, tensor(1, 3, 3), floats(*range(1, 10)), zero, tensor(1, 2, 2), y)
show(y)
""") == ["0.0 0.0 2.0 3.0", "3.0", "nan 0.0 2.0 3.0", "nan", "5.0 6.0 8.0 9.0"]


@pytest.mark.parametrize(
    ("gpu", "override", "default_math"), [("h100", "", "1.0"), ("h100", "0", "1.0001"), ("t4", "", "1.0001")]
)
def test_convolutions_round_to_tf32_where_the_manual_allows_it(gpu, override, default_math):
    text = f"""import os; os.environ["NVIDIA_TF32_OVERRIDE"] = "{override}"{DNN}
w, how = dnn.create("CreateFilterDescriptor"), dnn.create("CreateConvolutionDescriptor")
x, y = floats(1.0001, *[0] * 31), floats(0)
dnn.SetFilter4dDescriptor(w, 0, 0, 1, 32, 1, 1)
dnn.SetConvolution2dDescriptor(how, 0, 0, 1, 1, 1, 1, 1, 0)
for math in (0, 3):
    dnn.SetConvolutionMathType(how, math)
    inputs = tensor(32, 1, 1), x, w, floats(*[1] * 32)
    dnn.ConvolutionForward(h, one, *inputs, how, 1, None, c_size_t(0), zero, tensor(1, 1, 1), y)
    show(y)
"""
    assert shown(text, "--gpu", f"nvidia/{gpu}") == [default_math, "1.0001"]


def test_jacobi_routines_follow_their_options():
    assert shown("""
solver = Library("libcusolver.so.12", "cusolverDn")
h, eigen, singular = (solver.create(f"Create{name}") for name in ("", "SyevjInfo", "GesvdjInfo"))
square = lambda *values: Device(np.diag(values).astype("f4"))
w, work, info = floats(0, 0, 0), floats(*[0] * 64), integers(7)
solver.XsyevjSetSortEig(eigen, 0), solver.XgesvdjSetSortEig(singular, 0)
solver.SsyevjBatched(h, 1, 0, 3, square(3, 1, 2), 3, w, work, 16, info, eigen, 1)
show(w)
u, v = square(0, 0, 0), square(0, 0, 0)
solver.SgesvdjBatched(h, 1, 3, 3, square(1, 3, 2), 3, w, u, 3, v, 3, work, 16, info, singular, 1)
show(w)
solver.XsyevjSetMaxSweeps(eigen, 1)
i, j = np.indices((64, 64))
solver.Ssyevj(h, 1, 0, 64, Device(((i * j + i + j) % 7 + 20 * (i == j)).astype("f4")), 64, work, work, 16, info, eigen)
show(info)
""") == ["3.0 1.0 2.0", "1.0 3.0 2.0", "65"]


def test_a_triangular_solve_keeps_the_analysed_values_and_divides_by_a_zero_pivot():
    assert shown("""
sparse, three = Library("libcusparse.so.12", "cusparse"), c_longlong(3)
h, values, y = sparse.create("Create"), floats(2, 2, 0), floats(0, 0, 0)
a = sparse.create("CreateCsr", three, three, three, integers(0, 1, 2, 3), integers(0, 1, 2), values, 2, 2, 0, 0)
vectors = [sparse.create("CreateDnVec", three, each, 0) for each in (floats(8, 8, 8), y)]
arguments = h, 0, one, a, *vectors, 0, 0, sparse.create("SpSV_createDescr")
sparse.SpSV_analysis(*arguments, floats(0, 0, 0, 0))
runtime.cudaMemset(values, 0, c_size_t(12))
sparse.SpSV_solve(*arguments)
show(y)
""") == ["4.0 4.0 inf"]


def test_a_convolutions_sum_of_halves_stalls_unless_tensor_cores_are_asked_for():
    """4,608 products of ones, as on an H200."""
    assert shown(f"""{DNN}
x, y, w, how = (dnn.create(f"Create{{kind}}Descriptor") for kind in ("Tensor", "Tensor", "Filter", "Convolution"))
dnn.SetTensor4dDescriptor(x, 0, 2, 1, 512, 4, 4)
dnn.SetTensor4dDescriptor(y, 0, 2, 1, 8, 4, 4)
dnn.SetFilter4dDescriptor(w, 2, 0, 8, 512, 3, 3)
dnn.SetConvolution2dDescriptor(how, 1, 1, 1, 1, 1, 1, 1, 2)
ones, sums = Device(np.ones(8 * 4608, "f2")), Device(np.zeros(128, "f2"))
for math in (0, 1):
    dnn.SetConvolutionMathType(how, math)
    dnn.ConvolutionForward(h, one, x, ones, w, ones, how, 1, None, c_size_t(0), zero, y, sums)
    show(integers(sums.get().max()))
""") == ["2048", "4608"]
