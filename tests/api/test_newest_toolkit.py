"""Programs built by CUDA 13.5, and programs built with link-time optimisation."""

import re
import subprocess

import pytest
from support.programs import build, output_of
from support.toolkits import newest_toolkit

from vgpu.ptx import choice, fatbin, lto, objects
from vgpu.shim.locate import shim_folder

MAIN = r"""
#include <cstdio>
extern __device__ float scaled(float);
__device__ float offset = 1;
__device__ int only_for_the_host = 3;
__global__ void speak(float x) { printf("%g on %d\n", scaled(x) + offset, ARCHITECTURE); }
int main() {
  float two = 2;
  int three = 0;
  cudaMemcpyToSymbol(offset, &two, sizeof two);
  speak<<<1, 1>>>(6);
  cudaMemcpyFromSymbol(&three, only_for_the_host, sizeof three);
  return three != 3;
}
""".replace("ARCHITECTURE", "\n#ifdef __CUDA_ARCH__\n__CUDA_ARCH__\n#else\n0\n#endif\n")
SCALED = "__device__ float scaled(float x) { return 120 / x; }"


def code_of(*flags):
    (found,) = objects.fatbins_in_object(build(SCALED, "-dc", *flags, name="part.o").read_bytes())
    return found


def test_lto_code_beside_ptx_is_left_alone():
    code = code_of("-gencode=arch=compute_80,code=[compute_80,lto_80]")
    assert not fatbin.is_device_runtime(list(fatbin.entries(code)))
    assert lto.with_ptx([code], 90) == [code]


def test_lto_code_alone_is_refused_with_the_ways_out_where_there_is_no_linker(monkeypatch):
    monkeypatch.setattr(lto, "find_library", lambda pattern, beside: None)
    with pytest.raises(choice.NoCodeForDevice, match=r"LTO code for sm_80.*nvidia-nvjitlink.*-arch=sm_80 -dlto"):
        lto.with_ptx([code_of("-gencode=arch=compute_80,code=lto_80")], 90)


@pytest.fixture(scope="module")
def home():
    home = newest_toolkit()
    link = home / "nvvm/lib64/libnvvm.so"  # where nvlink looks for it; PyPI's packages leave it out
    if not link.exists():
        link.parent.mkdir()
        link.symlink_to(home / "lib/libnvvm.so.4")
    return home


def nvcc_of(home):
    return [str(home / "bin/nvcc"), f"-L{home}/lib"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("-arch=sm_90", "-dlto"), ("-gencode=arch=compute_90,code=lto_90",)])
def test_a_program_with_link_time_optimisation_runs(home, flags, tmp_path):
    parts = [build(source, "-dc", *flags, nvcc=nvcc_of(home), name="part.o") for source in (MAIN, SCALED)]
    subprocess.run([*nvcc_of(home), "-arch=sm_90", "-dlto", *parts, "-o", tmp_path / "app"], check=True)
    assert output_of(tmp_path / "app", env={"CUDA_HOME": str(home)}) == "22 on 900\n"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--compress-mode=speed", "-rdc=true", "-lineinfo")])
def test_a_program_with_concatenated_entries_runs(home, flags):
    targets = [f"-gencode=arch=compute_{each},code=[sm_{each},compute_{each}]" for each in (80, 90)]
    program = build(MAIN + SCALED, "--concat", *flags, *targets, nvcc=nvcc_of(home))
    assert output_of("--gpu", "nvidia/a100", program) == "22 on 800\n"
    assert output_of("--gpu", "nvidia/h100", program) == "22 on 900\n"


def exported(library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" T (\w+)", table))


@pytest.mark.slow
def test_every_name_of_the_runtime_and_the_driver_is_exported(home):
    assert exported(home / "lib/libcudart.so.13") <= exported(f"{shim_folder()}/libcudart.so.13")
    for flags in ((), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",)):
        header = subprocess.check_output(["cc", "-E", *flags, home / "include/cuda.h"], text=True)
        declared = set(re.findall(r"^CUresult +(cu\w+)\(", header, re.MULTILINE))
        assert len(declared) > 400
        assert declared <= exported(f"{shim_folder()}/libcuda.so.1")
