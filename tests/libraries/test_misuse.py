"""What a program is told when it asks a library for too much, or gives it bad memory."""

import json
import sys
from pathlib import Path

from support.programs import run

HERE = Path(__file__).parent
PRELUDE = """
import numpy as np
from ctypes import *
from calls import *
blas = Library("libcublas.so.13", "cublas")
"""


def script(text, *options):
    return run(*options, sys.executable, "-c", PRELUDE + text, cwd=HERE)


def test_what_is_missing_names_itself_and_returns_the_librarys_own_status():
    result = script("""
print(blas.status("Srotmg_v2", blas.create("Create_v2")))
print(Library("libcurand.so.10", "curand").status("CreateGenerator", byref(c_void_p()), 202))
print(Library("libcufft.so.12", "cufft").status("XtSetGPUs"))
""")
    assert result.stdout.split() == ["15", "103", "16"]
    assert all(name in result.stderr for name in ("cublasSrotmg_v2", "generator scrambled Sobol32", "cufftXtSetGPUs"))


def test_an_operand_that_overruns_its_allocation_is_a_finding(tmp_path):
    result = script(
        """
x = Device(np.ones(10, "f4"))
blas.Sscal_v2(blas.create("Create_v2"), 11, scalar(2, "f4"), x, 1)
print(runtime.cudaDeviceSynchronize())
""",
        "--report",
        tmp_path / "report.json",
    )
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (result.stdout, finding["kind"]) == ("700\n", "out-of-bounds")
    assert "cublasSscal_v2 was asked to write 44 bytes" in finding["message"]


def test_hipblas_shares_the_routines_under_its_own_numbers():
    result = script(
        """
hip, blas = CDLL("libamdhip64.so.6"), Library("libhipblas.so.2", "hipblas")
a, memory, h = np.array([[1, 2], [3, 4]], "f4"), c_void_p(), blas.create("Create")
hip.hipMalloc(byref(memory), c_size_t(32))
out = c_void_p(memory.value + 16)
blas.SetMatrix(2, 2, 4, host(a), 2, memory, 2)
factors = scalar(1, "f4"), memory, 2, memory, 2, scalar(0, "f4")
blas.Sgemm(h, 112, 111, 2, 2, 2, *factors, out, 2)
blas.GetVector(4, 4, out, 1, host(a), 1)
print(a.tolist(), blas.status("Sgemm", h, 0, 0, 2, 2, 2, *factors, out, 2))
""",
        "--gpu",
        "amd/mi300x",
    )
    assert result.stdout == "[[5.0, 11.0], [11.0, 25.0]] 10\n", result.stderr


TWO_STREAMS = """
a, one = Device(np.ones((8, 8), "f4")), scalar(2, "f4")
for row in (0, {second_row}):
    handle, stream = blas.create("Create_v2"), c_void_p()
    runtime.cudaStreamCreate(byref(stream))
    blas.SetStream_v2(handle, stream)
    blas.Sscal_v2(handle, 8, one, c_void_p(a.address + 4 * row), 8)
print(runtime.cudaDeviceSynchronize())
"""


def test_calls_in_two_streams_race_only_if_they_share_an_element():
    apart, together = (script(TWO_STREAMS.format(second_row=row), "--race") for row in (1, 0))
    assert (apart.returncode, apart.stdout, apart.stderr) == (0, "0\n", "")
    assert together.returncode == 66
    assert "stream-race" in together.stderr and together.stderr.count("by cublasSscal_v2") == 2


def test_a_batch_of_empty_matrices_needs_no_pointers():
    result = script("""
blas.StrsmBatched(blas.create("Create_v2"), 0, 0, 0, 0, 0, 0, scalar(1, "f4"), None, 1, None, 1, 3)
print(runtime.cudaDeviceSynchronize())
""")
    assert (result.stdout, result.stderr) == ("0\n", "")
