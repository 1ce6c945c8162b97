"""What `vgpu run` does for the Python packages, tried without them."""

import subprocess
import sys

import pytest
from support.programs import build, output_of

from vgpu.errors import InvalidCode
from vgpu.ptx import cubin, objects

# Stands in for NVRTC, and prints the options that reach it.
COMPILER = r"""
#include <stdio.h>
int nvrtcCompileProgram(void *program, int count, const char **options) {
  for (int i = 0; i < count; i++) printf("%s ", options[i]);
  return puts("") < 0;
}
"""
USER = r"""
int nvrtcCompileProgram(void *, int, const char **);
int main(int count, const char **words) { return nvrtcCompileProgram(0, count - 1, words + 1); }
"""


def gcc(source, *flags):
    subprocess.run(["gcc", "-x", "c", "-", "-x", "none", *flags], input=source, text=True, check=True)


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiler") / "libnvrtc.so.13"
    gcc(COMPILER, "-shared", "-fPIC", "-Wl,--hash-style=both", "-o", path)
    return path


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_linked_compiler_keeps_ptx_only_where_it_would_be_lost(compiler, binding, tmp_path):
    gcc(USER, compiler, f"-Wl,-z,{binding}", "-o", tmp_path / "user")
    assert output_of(tmp_path / "user", "-arch=sm_90") == "-arch=sm_90 -lineinfo \n"
    assert output_of(tmp_path / "user", "-arch=compute_90") == "-arch=compute_90 \n"
    assert output_of(tmp_path / "user", "-arch=sm_90", "-G") == "-arch=sm_90 -G \n"


def test_a_compiler_that_is_loaded_by_path_keeps_ptx(compiler):
    call = f"from ctypes import *; CDLL('{compiler}').nvrtcCompileProgram(None, 1, (c_char_p * 1)(b'-arch=sm_80'))"
    assert output_of(sys.executable, "-c", call) == "-arch=sm_80 -lineinfo \n"


def test_the_users_own_variables_are_kept():
    shown = ("sh", "-c", 'echo "$CUPY_CACHE_DIR ${CUPY_ACCELERATORS-unset}"')
    assert output_of("--gpu", "nvidia/rtx5090", *shown, env={"CUPY_CACHE_DIR": "mine"}) == "mine unset\n"
    assert output_of(*shown).endswith("/cupy \n")


def test_the_linkers_output_holds_each_text():
    linked = cubin.holding_ptx(["first", "second"], 120)
    assert cubin.embedded_ptx(linked) == ["first\n", "second\n"]
    assert cubin.architecture(linked) == 120
    assert cubin.total_size(lambda start, size: linked[start : start + size]) == len(linked)


def test_device_code_is_found_in_objects_and_archives(tmp_path):
    member = build("__device__ int twice(int x) { return 2 * x; }", "-dc", name="twice.o")
    subprocess.run(["ar", "rc", tmp_path / "both.a", member], check=True)
    archive = (tmp_path / "both.a").read_bytes()
    (fatbin,) = objects.fatbins_in_object(member.read_bytes())
    assert list(objects.fatbins_in_archive(archive)) == [fatbin]
    with pytest.raises(InvalidCode):
        list(objects.fatbins_in_archive(archive[:8] + b"x" * 100))


def test_the_error_log_gives_the_reason_for_a_failure():
    program = """
from ctypes import *
driver, key = CDLL("libcuda.so.1"), c_void_p()
log = CFUNCTYPE(None, c_void_p, c_int, c_char_p, c_size_t)(lambda data, level, text, size: print(text.decode()))
driver.cuLogsRegisterCallback(log, None, byref(key))
driver.cuInit(1)
driver.cuLogsUnregisterCallback(key)
driver.cuInit(1)
"""
    assert output_of(sys.executable, "-c", program) == "cuInit: 0x1 is not among the flags, which must be 0\n"


def test_a_file_that_was_linked_twice_is_read_once():
    once = "\n.version 7.0\n.target sm_70\n"
    assert cubin.embedded_ptx(cubin.holding_ptx([once + once], 70)) == [once + "\n"]
