"""Source lines for the PTX in a cubin, from which ptxas has taken the `.loc` directives."""

import random
import subprocess

import pytest

from vgpu.binaries import elf
from vgpu.ptx import cubin
from vgpu.ptx.cubin_lines import with_source_lines
from vgpu.toolkit import nvcc_command

# As Triton writes it: the lines of inline assembly have no tab, and each has a .loc one line further on.
PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry copy(.param .u64 x)
{
  .reg .b64 %x;
  .reg .b32 %v;
  .loc 1 10 0
  ld.param.u64 \t%x, [x];
  .loc 1 11 0
  // begin inline asm
  mov.u32 %v, 0x0;
  .loc 1 12 0
  ld.global.b32 { %v }, [ %x + 0 ];
  // end inline asm
  .loc 2 40 0
  st.global.b32 \t[%x+4], %v;
  ret;
}
.file 1 "/work/kernel.py"
.file 2 "/work/helper.py"
"""


@pytest.fixture(scope="module")
def assembled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubin")
    (folder / "copy.ptx").write_text(PTX)
    subprocess.run([*nvcc_command(), "-cubin", "-arch=sm_90", "-lineinfo", "copy.ptx"], cwd=folder, check=True)
    return (folder / "copy.cubin").read_bytes()


def place_of(text, instruction):
    lines = text.splitlines()
    index = next(index for index, line in enumerate(lines) if line.startswith(instruction))
    _, file, line, _ = next(line for line in reversed(lines[:index]) if line.startswith(".loc")).split()
    return next(each for each in lines if each.startswith(f".file {file} ")).split('"')[1], int(line)


def test_accesses_get_their_lines_back(assembled):
    (text,) = cubin.embedded_ptx(assembled)
    assert place_of(text, "ld.global") == ("/work/kernel.py", 11)
    assert place_of(text, "st.global") == ("/work/helper.py", 40)


def test_a_damaged_table_costs_only_lines(assembled):
    file, rng = elf.Elf(assembled), random.Random(1)
    text = file.contents(file.section(".nv_debug_ptx_txt")).replace(b"\0", b"\n").decode()
    for _ in range(500):
        tables = [bytearray(file.contents(file.section(name))) for name in (".debug_line", ".nv_debug_line_sass")]
        table = rng.choice(tables)
        table[rng.randrange(len(table))] = rng.randrange(256)
        restored = with_source_lines(text, *map(bytes, tables)).split("\n")
        assert [line for line in restored if line and not line.startswith((".loc", ".file"))] == list(
            filter(None, text.split("\n"))
        )
