"""The ways in which a program can be built, and what happens when one cannot run."""

import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import build, environment, output_of, run, vgpu

from vgpu.api.cuda.stripped import read_runtime
from vgpu.ptx import fatbin
from vgpu.shim import environment as shim_environment
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import static_runtimes

SOURCE = r"""
#include <cstdio>
__device__ int offset = 2;
__global__ void answer(int* out) {
#ifdef UNKNOWN_INSTRUCTION
  asm volatile("frobnicate.u32;");
#endif
  *out = __CUDA_ARCH_LIST__ + offset;
}
extern "C" int compute() {
  int *out, value = 0;
  cudaMalloc(&out, sizeof value);
  answer<<<1, 1>>>(out);
  cudaError_t launch = cudaGetLastError(), copy = cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
  printf("%s %d\n", cudaGetErrorName(launch ? launch : copy), value);
  return fflush(stdout);
}
int main() { return compute(); }
"""
GOOD = "cudaSuccess 802\n"
NO_CODE = "cudaErrorNoKernelImageForDevice 0\n"


def stripped(tmp_path, *flags):
    subprocess.run(["strip", *flags, "-o", tmp_path / "stripped", build(SOURCE)], check=True)
    return tmp_path / "stripped"


def patched(program, tmp_path, change):
    data = bytearray(program.read_bytes())
    change(data)
    (tmp_path / "patched").write_bytes(data)
    (tmp_path / "patched").chmod(0o755)
    return tmp_path / "patched"


def assert_one_message(result, *words):
    message, summary = result.stderr.splitlines()
    assert (result.returncode, summary) == (69, "vgpu: 1 piece of work was not done")
    assert message.startswith("vgpu: not-run: ")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-cudart", "shared", "-Xfatbin", "-compress=false"),
        ("-rdc=true", "-arch=sm_80"),
        ("-lineinfo", "-gencode=arch=compute_80,code=sm_90"),
        pytest.param(("-Xcompiler", "-pg,-no-pie", "--compress-mode=speed"), marks=pytest.mark.slow),
        pytest.param(("-Xcompiler", "-fsanitize=address", "-Xlinker", "-z,now"), marks=pytest.mark.slow),
    ],
)
def test_build_runs(flags, tmp_path):
    assert output_of(build(SOURCE, *flags), cwd=tmp_path) == GOOD


def test_library_with_the_static_runtime_can_be_loaded_unloaded_and_loaded_again():
    library = build(SOURCE, "-shared", "-Xcompiler", "-fPIC")
    script = f"""import ctypes, _ctypes
for _ in range(2):
    library = ctypes.CDLL('{library}')
    library.compute()
    _ctypes.dlclose(library._handle)"""
    assert output_of(sys.executable, "-c", script) == GOOD * 2


def test_nvidias_own_shared_runtime_is_redirected_when_loaded_by_path():
    path = next(Path(static_runtimes()[0]).parent.glob("libcudart.so.*"))
    script = f"import ctypes as c; n = c.c_int(); print(c.CDLL('{path}').cudaGetDeviceCount(c.byref(n)), n.value)"
    assert output_of("--count", 3, sys.executable, "-c", script) == "0 3\n"


@pytest.mark.parametrize("flag", ["--strip-all", "--discard-all"])
def test_stripped_runtime_is_recognised(tmp_path, flag):
    assert output_of(stripped(tmp_path, flag)) == GOOD


def test_unknown_stripped_runtime_gets_the_way_out(tmp_path):
    def spoil(data):
        for archive in static_runtimes():
            anchor = max((piece for _, piece in read_runtime(archive).pieces), key=len)
            if anchor in data:
                data[data.index(anchor) + len(anchor) // 2] ^= 1

    program = patched(stripped(tmp_path), tmp_path, spoil)
    result = run(program)
    assert "cudaSuccess" not in result.stdout
    assert "-cudart shared" in result.stderr.splitlines()[0]
    assert vgpu("doctor", program).returncode == 1


def test_program_without_ptx():
    program = build(SOURCE, "-gencode=arch=compute_80,code=sm_80")
    result = run("--gpu", "nvidia/a100", program)
    assert result.stdout == NO_CODE
    assert_one_message(result, "machine code for sm_80", "no PTX", "NVCC_APPEND_FLAGS", "--cuda-include-ptx=all")
    assert "no PTX" in vgpu("doctor", program).stdout


def test_program_for_a_newer_gpu():
    result = run("--gpu", "nvidia/t4", build(SOURCE))
    assert result.stdout == NO_CODE
    assert_one_message(result, "compute_80", "capability 7.5", "--gpu nvidia/a100")


def test_unsupported_instruction_is_named_with_its_kernel_and_line():
    program = build(SOURCE, "-DUNKNOWN_INSTRUCTION", "-lineinfo", "-ptx", name="module.ptx")
    script = f"""import ctypes as c
cuda, library, kernel, out = c.CDLL('libcudart.so.13'), c.c_void_p(), c.c_void_p(), c.c_void_p()
class Dim(c.Structure): _fields_ = [(axis, c.c_uint) for axis in 'xyz']
cuda.cudaLibraryLoadFromFile(c.byref(library), b'{program}', None, None, 0, None, None, 0)
cuda.cudaLibraryGetKernel(c.byref(kernel), library, b'_Z6answerPi')
cuda.cudaLaunchKernel(kernel, Dim(1, 1, 1), Dim(1, 1, 1), c.byref(c.pointer(out)), c.c_size_t(0), None)
print(cuda.cudaDeviceSynchronize())"""
    result = run(sys.executable, "-c", script)
    assert result.stdout == "801\n"
    assert_one_message(result, "frobnicate", "answer(int*)", "program.cu:6")


@pytest.mark.parametrize("size", [40, 1 << 40])
def test_truncated_fatbin(tmp_path, size):
    def resize(data):
        start = data.find(fatbin.MAGIC + struct.pack("<HH", 1, 16))
        while start >= 0:
            struct.pack_into("<Q", data, start + 8, size)
            start = data.find(fatbin.MAGIC + struct.pack("<HH", 1, 16), start + 1)

    program = patched(build(SOURCE), tmp_path, resize)
    result = run(program)
    assert result.stdout == "cudaErrorInvalidKernelImage 0\n"
    assert_one_message(result, "cut short")
    assert "cut short" in vgpu("doctor", program).stdout


def test_cublaslt_is_found_through_cublas():
    """Triton loads it that way."""
    code = "import ctypes; print(ctypes.CDLL('libcublas.so').cublasLtGetVersion() // 10000)"
    assert output_of(sys.executable, "-c", code) == "13\n"


def test_tight_address_space_limit():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    result = run(build(SOURCE), preexec_fn=limit)
    assert "cudaSuccess" not in result.stdout
    assert "ulimit -v" in result.stderr


def test_folders_with_spaces(tmp_path, monkeypatch):
    folder = tmp_path / "my work: today"
    folder.mkdir()
    (folder / "lib").symlink_to(shim_folder())
    monkeypatch.setattr(shim_environment, "shim_folder", lambda: str(folder / "lib"))
    variables = environment(**shim_environment.shim_variables({}))
    program = shutil.copy(build(SOURCE), folder / "an app")
    assert subprocess.check_output([program], env=variables, cwd=folder, text=True, timeout=120) == GOOD


def test_doctor_passes_a_good_program():
    result = vgpu("doctor", build(SOURCE))
    assert result.returncode == 0
    assert "1 of 1 kernels use only what vgpu supports" in result.stdout
