"""From an address to its source lines. tests/amdgpu does the same for Clang's device code."""

import subprocess

import pytest

from vgpu.binaries import debug_files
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


def objcopy(folder, *words):
    subprocess.run(["objcopy", *words], cwd=folder, check=True)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_information(method, tmp_path):
    if method not in subprocess.check_output(["objcopy", "--help"], text=True):
        pytest.skip(f"this objcopy has no {method}")
    in_main, _ = build(tmp_path, "-g")
    size = (tmp_path / "app").stat().st_size
    objcopy(tmp_path, f"--compress-debug-sections={method}", "app")
    assert (tmp_path / "app").stat().st_size < size
    assert SourceLines.of_path(str(tmp_path / "app")).frames_at(in_main) == inlined_into_main(tmp_path)


def split(folder, place):
    """Moves the debug information and the symbols of the program to `place`."""
    in_main, _ = build(folder, "-g", "-Wl,--build-id=0xabcdef01")
    objcopy(folder, "--only-keep-debug", "--compress-debug-sections", "app", "app.debug")
    objcopy(folder, "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    (folder / place).parent.mkdir(parents=True, exist_ok=True)
    (folder / "app.debug").rename(folder / place)
    return in_main


PLACES = ["app.debug", ".debug/app.debug", "system{folder}/app.debug", "system/.build-id/ab/cdef01.debug"]


@pytest.mark.parametrize("place", PLACES)
def test_debug_information_in_a_separate_file(place, tmp_path, monkeypatch):
    monkeypatch.setattr(debug_files, "SYSTEM_FOLDER", str(tmp_path / "system"))
    in_main = split(tmp_path, place.format(folder=tmp_path))
    assert SourceLines.of_path(str(tmp_path / "app")).frames_at(in_main) == inlined_into_main(tmp_path)


def test_a_separate_file_from_another_build_is_not_believed(tmp_path):
    in_main = split(tmp_path, "app.debug")
    with open(tmp_path / "app.debug", "ab") as file:
        file.write(b"changed")
    assert SourceLines.of_path(str(tmp_path / "app")).frames_at(in_main) == [("", 0, "")]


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
