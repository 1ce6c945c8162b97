"""PTX of another architecture than the card would run is never run in silence."""

import json

import pytest
from support.programs import build, run, vgpu

from vgpu.ptx import cubin
from vgpu.toolkit import find_tool

SOURCE = r"""
#include <cstdio>
__global__ void tell(int* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  *out = 901;
#elif defined __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}
extern "C" void show() {
  int* out;
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, 0);
  cudaMallocManaged(&out, sizeof(int));
  tell<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  printf("%d.%d runs %d\n", card.major, card.minor, *out);
}
#ifndef LIBRARY
int main() { show(); }
#endif
"""
OLDER = ("-gencode=arch=compute_80,code=compute_80", "-gencode=arch=compute_90,code=sm_90")
NEWER = ("-gencode=arch=compute_120,code=compute_120", "-gencode=arch=compute_90,code=sm_90")
WITHOUT_EXTENSIONS = ("-gencode=arch=compute_90,code=compute_90", "-gencode=arch=compute_90a,code=sm_90a")
H100 = ("--gpu", "nvidia/h100")


@pytest.mark.parametrize(
    ("flags", "ran"),
    [(("-arch=sm_75",), 750), (("-arch=sm_90a",), 901), (("-gencode=arch=compute_80,code=[compute_80,sm_90]",), 800)],
)
def test_ptx_that_the_card_would_run_too(flags, ran):
    result = run(*H100, build(SOURCE, *flags))
    assert (result.returncode, result.stdout, result.stderr) == (0, f"9.0 runs {ran}\n", "")


@pytest.mark.parametrize(
    ("flags", "gpu", "output"),
    [
        (OLDER, "a100", "8.0 runs 800"),
        (NEWER, "rtx5090", "12.0 runs 1200"),
        (WITHOUT_EXTENSIONS, "b200", "10.0 runs 900"),
    ],
)
def test_other_ptx_is_refused_unless_the_gpu_is_free_or_the_user_asks(flags, gpu, output, tmp_path):
    program = build(SOURCE, *flags)
    refused = run(*H100, program)
    assert (refused.returncode, refused.stdout) == (69, "9.0 runs 0\n")
    assert f"--gpu nvidia/{gpu}" in refused.stderr and "--ptx nearest" in refused.stderr

    picked = run("--report", tmp_path / "report.json", "sh", "-c", program)
    assert (picked.returncode, picked.stdout, picked.stderr.count("\n")) == (0, f"{output}\n", 1)
    assert f"running on nvidia/{gpu}" in picked.stderr
    assert json.loads((tmp_path / "report.json").read_text())["gpu"] == f"nvidia/{gpu}"

    for nearest in (run(*H100, "--ptx=nearest", program), run(program, env={"CUDA_FORCE_PTX_JIT": "1"})):
        assert (nearest.returncode, nearest.stdout) == (0, f"9.0 runs {output.split()[-1]}\n")


def test_doctor_says_the_same_of_a_linked_library():
    library = build(SOURCE, *OLDER, "-DLIBRARY", "-shared", "-Xcompiler=-fPIC", name="libtell.so")
    program = build('extern "C" void show(); int main() { show(); }', library)
    assert run(program).stdout == "8.0 runs 800\n"
    free, chosen, nearest = (vgpu("doctor", *words, program) for words in ((), H100, (*H100, "--ptx=nearest")))
    assert (free.returncode, "it will run on nvidia/a100" in free.stdout) == (0, True)
    assert (chosen.returncode, "--gpu nvidia/a100" in chosen.stdout) == (1, True)
    assert "ok      libtell.so: its device code" not in chosen.stdout
    assert (nearest.returncode, "another architecture" in nearest.stdout) == (0, True)


def test_a_matrix_never_moves_a_run_to_another_gpu():
    assert vgpu("test", "--matrix", "--gpus", "h100,a100", build(SOURCE, *OLDER)).returncode == 4


def test_registers_of_machine_code_for_smaller_blocks_do_not_refuse_the_nearest_ptx():
    source = r"""
    #include <cstdio>
    #if __CUDA_ARCH__ == 900
    __global__ void __launch_bounds__(64) mix(volatile float* x) {
      float kept[100];
      for (int i = 0; i < 100; i++) kept[i] = x[i];
      for (int i = 0; i < 100; i++) x[i] = kept[99 - i];
    }
    #else
    __global__ void __launch_bounds__(1024) mix(volatile float* x) {}
    #endif
    int main() {
      mix<<<1, 1024>>>(nullptr);
      printf("%d\n", cudaGetLastError());
    }
    """
    assert run(*H100, "--ptx=nearest", build(source, *OLDER)).stdout == "0\n"


@pytest.mark.parametrize("asked", [False, True])
def test_ptxas_keeps_the_ptx_for_a_framework_that_asks(asked, tmp_path):
    ptx, output = build(SOURCE, "-ptx", name="tell.ptx"), tmp_path / "tell.cubin"
    variables = {"VGPU_PTXAS_KEEPS_PTX": "1"} if asked else {}
    assert run(find_tool("ptxas"), "-arch=sm_90", ptx, "-o", output, env=variables).returncode == 0
    assert bool(cubin.embedded_ptx(output.read_bytes())) == asked
