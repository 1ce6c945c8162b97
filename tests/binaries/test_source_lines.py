"""From an address to its source lines. tests/amdgpu does the same for Clang's device code."""

import subprocess

import pytest

from vgpu.binaries.source_lines import SourceLines

# Each call of `mark` prints an address inside that call.
SOURCE = """\
#include <stdio.h>
extern char __ehdr_start;
__attribute__((noinline)) void mark() { printf("%ld\\n", (char*)__builtin_return_address(0) - &__ehdr_start - 1); }
#define INLINE inline __attribute__((always_inline))
namespace deep { INLINE void inner(int) { mark(); } }
INLINE void middle() { { deep::inner(1); } }
int main() {
    middle();
    auto lambda = []() __attribute__((noinline)) {
        deep::inner(2);
        asm volatile("");
    };
    lambda();
    return 0;
}
"""


def build(folder, *flags):
    (folder / "app.cpp").write_text(SOURCE)
    subprocess.run(["g++", "-fPIE", "-pie", *flags, "app.cpp", "-o", "app"], cwd=folder, check=True)
    return [int(word) for word in subprocess.check_output([folder / "app"]).split()]


def inlined_into_main(folder):
    file = str(folder / "app.cpp")
    return [(file, 5, "_ZN4deep5innerEi"), (file, 6, "_Z6middlev"), (file, 8, "main")]


@pytest.mark.parametrize("flags", ["-g", "-g -O2", "-gdwarf-4 -O2", "-gdwarf-3", "-g -gz"])
def test_frames_go_through_inlined_calls(flags, tmp_path):
    in_main, in_lambda = build(tmp_path, *flags.split())
    lines = SourceLines.of_path(str(tmp_path / "app"))
    assert lines.frames_at(in_main) == inlined_into_main(tmp_path)
    assert [line for _, line in lines.lines_at(in_lambda)] == [5, 10]
    assert lines.frames_at(in_lambda)[-1].function.startswith("_ZZ4mainENKUlvE_clEv")


def test_debug_information_in_a_file_beside_the_program(tmp_path):
    in_main, _ = build(tmp_path, "-g")
    subprocess.run(["objcopy", "--only-keep-debug", "app", "app.debug"], cwd=tmp_path, check=True)
    subprocess.run(["objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "app"], cwd=tmp_path, check=True)
    assert SourceLines.of_path(str(tmp_path / "app")).frames_at(in_main) == inlined_into_main(tmp_path)


def test_without_debug_information_the_symbol_names_the_function(tmp_path):
    in_main, _ = build(tmp_path)
    lines = SourceLines.of_path(str(tmp_path / "app"))
    assert (lines.frames_at(in_main), lines.lines_at(in_main)) == ([("", 0, "main")], ())


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_debug_information_costs_only_the_lines(name, tmp_path):
    in_main, _ = build(tmp_path, "-g")
    data = bytearray((tmp_path / "app").read_bytes())
    section = SourceLines.of_bytes(bytes(data)).file.section(name)
    data[section.offset : section.offset + section.size] = b"\xee" * section.size
    assert SourceLines.of_bytes(bytes(data)).frames_at(in_main) == [("", 0, "main")]
