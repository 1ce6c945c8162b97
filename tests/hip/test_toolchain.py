"""vgpu's HIP compiler, and the builds that use it in the shell."""

import pytest
from support import hip
from support.programs import output_of, vgpu

from vgpu import hip_toolchain
from vgpu.errors import VgpuError

SQUARES = r"""
#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <cstdio>
__global__ void square(float* x) { __hip_bfloat16 value = __float2bfloat16(*x); *x = __bfloat162float(value * value); }
int main() {
  float* x;
  int version = 0;
  if (hipMallocManaged(&x, 4) || hipRuntimeGetVersion(&version)) return 1;
  *x = 17;
  square<<<1, 1>>>(x);
  if (hipDeviceSynchronize()) return 1;
  printf("%g %d\n", *x, version / 100000 == HIP_VERSION / 100000 && version >= HIP_VERSION);
}
"""
PROJECTS = {
    "language": ("", "project(p LANGUAGES CXX HIP)\nadd_executable(app main.hip)"),
    "with the host's C++": (
        "",
        "project(p LANGUAGES CXX HIP)\nadd_library(kernels STATIC main.hip)\nfile(TOUCH host.cpp)\n"
        "add_executable(app host.cpp)\ntarget_link_libraries(app kernels)\n"
        "set_target_properties(app PROPERTIES LINKER_LANGUAGE CXX)",
    ),
    "package": (
        "-DCMAKE_CXX_COMPILER=hipcc",
        "project(p CXX)\nfind_package(hip 6 REQUIRED)\nadd_executable(app main.cpp)\n"
        "target_link_libraries(app hip::device)",
    ),
}


def in_shell(script, folder=None):
    hip_toolchain.install()
    result = vgpu("shell", "--gpu", "amd/mi300x", "-c", script, cwd=folder, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_compiler_says_how_to_install_it(tmp_path):
    result = vgpu("hipcc", "--offload-arch=gfx942", "a.hip", env={hip_toolchain.FOLDER_VARIABLE: str(tmp_path)})
    assert result.returncode == 2 and "vgpu hipcc --install" in result.stderr


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (None, "has no hip/hip_version.h"),
        ("", "does not give HIP's version"),
        ("#define HIP_VERSION_MAJOR 5\n#define HIP_VERSION_MINOR 2\n#define HIP_VERSION_PATCH 1", "needs 6 or later"),
    ],
)
def test_headers_that_will_not_do(tmp_path, monkeypatch, header, message):
    if header is not None:
        (tmp_path / "hip").mkdir()
        (tmp_path / "hip/hip_version.h").write_text(header)
    monkeypatch.setenv(hip_toolchain.HEADERS_VARIABLE, str(tmp_path))
    with pytest.raises(VgpuError, match=message):
        hip_toolchain.command(["a.hip"], "")


@pytest.mark.slow
def test_the_runtime_reports_the_version_of_the_headers():
    program = hip.build(SQUARES, targets=["gfx942", "gfx950", "gfx1201"])
    assert output_of("--gpu", "amd/mi300x", program) == "288 1\n"  # bfloat16 has no 289


@pytest.mark.slow
@pytest.mark.parametrize("way", PROJECTS)
def test_cmake_builds_in_the_shell(way, tmp_path):
    options, project = PROJECTS[way]
    (tmp_path / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.21)\n{project}\n")
    for name in ("main.hip", "main.cpp"):
        (tmp_path / name).write_text(SQUARES)
    assert in_shell(f"cmake -B b {options} >&2 && cmake --build b >&2 && b/app", tmp_path) == "288 1\n"


@pytest.mark.slow
def test_hipconfig_serves_a_host_compiler(tmp_path):
    (tmp_path / "a.cpp").write_text("#include <hip/hip_runtime.h>\nint main() { return hipDeviceSynchronize(); }")
    script = "g++ a.cpp $(hipconfig -C) -L$(hipconfig -R)/lib -lamdhip64 && ./a.out && hipconfig --version"
    assert in_shell(script, tmp_path) == str(hip_toolchain.version())
