"""Messages are short, and are given only where something is wrong."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import build, run

from vgpu.findings.demangle import demangle
from vgpu.findings.finding import Finding, Frame, Location

# That of the kernel of CUTLASS 4.2's example 70.
SYMBOL = (Path(__file__).parent / "cutlass_kernel_name.txt").read_text().strip()
SHORT_NAME = "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<...> >"
ASKS_FOR_A_TABLE = """
int cuGetExportTable(void**, const void*);
int ask(void) { void* table; char name[16] = {0}; return cuGetExportTable(&table, name) != 0; }
"""


def test_a_name_of_any_length_is_demangled_and_shown_short():
    name = demangle(SYMBOL)
    assert name.startswith("void cutlass::device_kernel<") and len(name) > 3000
    place = Location(f"read in kernel {name}", [Frame("gemm.cu", 3, SYMBOL)])
    text = Finding("shared-race", f"in kernel {name}, function {SYMBOL}", name, [place]).describe()
    assert (text.count(SHORT_NAME), "_Z" in text) == (4, False)


@pytest.mark.parametrize("runner", [(), ("sh", "-c", '"$0" "$@" 2>/dev/null')], ids=["shown", "hidden"])
def test_a_kernel_that_cannot_run_is_named_once(runner):
    source = f"""extern "C" __global__ void {SYMBOL}() {{ asm volatile("multimem.st.global.b32 [%0], 0;" :: "l"(0l)); }}
        int main() {{ {SYMBOL}<<<1, 1>>>(); cudaDeviceSynchronize(); }}"""
    result = run("--gpu", "nvidia/b200", *runner, build(source, "-gencode=arch=compute_100a,code=compute_100a"))
    assert f"cannot run {SHORT_NAME}" in result.stderr and "unsupported instruction multimem" in result.stderr
    assert (result.stderr.count("cutlass::device_kernel"), "_Z" in result.stderr) == (1, False)
    assert len(result.stderr) < 600


@pytest.mark.parametrize("options", [(), ("--check", "all")])
@pytest.mark.parametrize(("name", "needs_it"), [("libnvrtc-test.so", False), ("libother.so", True)])
def test_only_a_library_that_needs_the_drivers_private_tables_is_named(tmp_path, options, name, needs_it):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / name]
    subprocess.run(command, input=ASKS_FOR_A_TABLE, text=True, check=True)
    script = f"import ctypes; ctypes.CDLL(None).cuInit(0); print(ctypes.CDLL('{tmp_path / name}').ask())"
    result = run(*options, sys.executable, "-c", script)
    assert result.stdout == "1\n"
    assert f"{name} asked for a private interface" in result.stderr if needs_it else not result.stderr
