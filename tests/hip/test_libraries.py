"""hipRTC and ROCm's libraries, from programs that are built against their headers."""

import re
import struct
import subprocess
import sys

import pytest
from support import hip
from support.programs import output_of, run

from vgpu import hip_toolchain
from vgpu.hip_toolchain.home import rocm_folder
from vgpu.shim.generate import all_libraries, exports
from vgpu.shim.locate import shim_folder

HEADERS = {
    "hipRTC": ["hip/hiprtc.h"],
    "rocBLAS": ["rocblas/internal/rocblas-functions.h", "rocblas/internal/rocblas-auxiliary.h"],
    "hipBLASLt": ["hipblaslt/hipblaslt.h"],
    "hipFFT": ["hipfft/hipfft.h", "hipfft/hipfftXt.h"],
    "hipRAND": ["hiprand/hiprand.h"],
    "RCCL": ["rccl/rccl.h"],
}
# The parameters that have 64 bits.
_HANDLES = "[hH]andle|Stream_t|Comm_t|Generator_t|rtcProgram|Desc_t|Layout_t|Preference_t"
WIDE = rf"[*\[]|64_t|size_t|long long|double|rocblas_stride|{_HANDLES}"


def headers_of(title):
    hip_toolchain.install()
    paths = [hip_toolchain.headers() / name for name in HEADERS[title]]
    if not paths[0].exists():
        pytest.skip(f"the toolchain has no headers of {title}")
    return paths


@pytest.mark.slow
@pytest.mark.parametrize("title", HEADERS)
def test_program_checks_itself(title, tmp_path):
    headers_of(title)
    rocm, name = rocm_folder(shim_folder()), title.lower()
    libraries = [f"-L{rocm}/lib", f"-l{name}", "-lhipblas", "-lamdhip64"]
    options = ["-std=c++17", "-w", "-D__HIP_PLATFORM_AMD__", f"-I{rocm}/include", "-o", tmp_path / name]
    subprocess.run(["g++", *options, hip.PROGRAMS / f"{name}.cpp", *libraries], check=True)
    assert output_of("--gpu", "amd/mi300x", "--count", 2, tmp_path / name, timeout=900) == "done\n"


@pytest.mark.slow
@pytest.mark.parametrize("title", HEADERS)
def test_parameters_have_the_sizes_in_the_headers(title):
    text = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", "".join(path.read_text() for path in headers_of(title)))
    prototypes = dict(re.findall(r"(\w+)\s*\(([^()]*)\)\s*;", text))
    library = next(each for each in all_libraries() if each.title == title)
    ours, theirs = {}, {}
    for name, _, entry in exports(library, max(library.files)):
        if entry and name in prototypes and "ncclUniqueId " not in prototypes[name]:
            ours[name] = [struct.calcsize(passed.code) for passed in entry.signature()[0]]
            parameters = [each for each in prototypes[name].split(",") if each.strip() not in ("", "void")]
            theirs[name] = [8 if re.search(WIDE, each) else 4 for each in parameters]
    assert len(ours) > 10 and ours == theirs


LACKING = """
from ctypes import CDLL, byref, c_void_p
made = byref(c_void_p())
print(CDLL("librocblas.so.5").rocblas_srotmg(), CDLL("libhipblaslt.so.1").hipblasLtMatrixTransform())
print(CDLL("libhipfft.so.0").hipfftXtSetGPUs(), CDLL("libhiprand.so.1").hiprandCreateGenerator(made, 403))
print(CDLL("librccl.so.1").ncclAllToAllv(), CDLL("libhiprtc.so.7").hiprtcLinkCreate())
"""


def test_what_is_not_provided_fails_by_name():
    result = run("--gpu", "amd/mi300x", sys.executable, "-c", LACKING)
    assert (result.returncode, result.stdout.split()) == (69, ["2", "7", "16", "1000", "5", "11"])
    names = (
        "rocblas_srotmg",
        "hipblasLtMatrixTransform",
        "hipfftXtSetGPUs",
        "MTGP32",
        "ncclAllToAllv",
        "hiprtcLinkCreate",
    )
    assert [name for name in names if name not in result.stderr] == []
