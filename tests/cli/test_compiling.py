"""`vgpu run app.cu` runs the source that is there now, and refuses what nvcc refuses for the card."""

import os
import subprocess
from pathlib import Path

import pytest

from vgpu import hip_toolchain
from vgpu.cli import compiling
from vgpu.errors import VgpuError
from vgpu.settings import Settings

MUCH_SHARED_MEMORY = """
__global__ void k(float* out) { __shared__ float s[16384]; s[threadIdx.x] = 1; __syncthreads(); *out = s[(int)*out]; }
int main() {}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NVCC_APPEND_FLAGS", raising=False)


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def digest():
    listing = compiling._command(Path("my src/app.cu").absolute(), compiling.profile_of(Settings()), "-M")
    return compiling._digest(listing, dict(os.environ))


def test_a_program_is_kept_until_older_files_are_moved_into_place():
    write("src/app.cu", "int main() { return 3; }")
    write("next/app.cu", "int main() { return 4; }")
    first = compiling.compile_program("src/app.cu", Settings())
    built = os.stat(first).st_ino
    os.utime(Path(first).parent, (0, 0))
    assert os.stat(compiling.compile_program("src/app.cu", Settings())).st_ino == built
    assert Path(first).parent.stat().st_mtime > 0  # the programs used longest ago are the ones to be removed
    os.rename("src", "previous")
    os.rename("next", "src")
    assert subprocess.run([compiling.compile_program("src/app.cu", Settings())]).returncode == 4


def test_every_input_counts(monkeypatch):
    write("my src/app.cu", '#ifdef __CUDA_ARCH__\n#include "number.h"\n#endif')
    write("far/number.h", "1")
    monkeypatch.setenv("CPATH", "far")
    digests = [digest()]
    write("far/number.h", "2")
    digests.append(digest())
    write("my src/number.h", "3")  # which hides the other
    digests.append(digest())
    assert all(digests) and len(set(digests)) == 3
    for flags in ("-L. -lmine", "mine.o", "--options-file more"):
        monkeypatch.setenv("NVCC_APPEND_FLAGS", flags)
        assert digest() is None


@pytest.mark.slow
def test_a_hip_program_is_kept_until_a_header_of_its_device_code_changes():
    hip_toolchain.install()
    write("app.hip", '#ifdef __HIP_DEVICE_COMPILE__\n#include "number.h"\n#endif\nint main() {}')
    programs = []
    for number in (1, 1, 2):
        write("number.h", f"#define NUMBER {number}")
        programs.append(compiling.compile_program("app.hip", Settings(gpu="amd/mi300x")))
    assert programs[0] == programs[1] != programs[2]


@pytest.mark.parametrize("gpu", ["nvidia/l4", "nvidia/h100"])
def test_a_kernel_that_the_assembler_refuses_does_not_compile(gpu, capfd):
    write("app.cu", MUCH_SHARED_MEMORY)
    with pytest.raises(VgpuError, match="did not compile") as refusal:
        compiling.compile_program("app.cu", Settings(gpu=gpu))
    assert "too much shared data" in str(refusal.value) + capfd.readouterr().err


@pytest.mark.slow
def test_the_way_out_for_hopper_works_and_its_own_instructions_need_none(monkeypatch):
    write("own.cu", MUCH_SHARED_MEMORY.replace("__syncthreads()", 'asm volatile("wgmma.fence.sync.aligned;")'))
    assert os.path.exists(compiling.compile_program("own.cu", Settings()))
    write("app.cu", MUCH_SHARED_MEMORY)
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-arch=sm_90a")
    assert os.path.exists(compiling.compile_program("app.cu", Settings()))
