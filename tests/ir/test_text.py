"""The IR's text says all that there is to say of a kernel, and bad text is refused by its line."""

import functools
import re
from pathlib import Path

import pytest
from support.amd import compiled
from support.programs import build

from vgpu.checks.passes import instrumenting as checks
from vgpu.compiler.pipeline import PASSES, build_program
from vgpu.errors import InvalidCode
from vgpu.ir.inspection import DUMP_VARIABLE
from vgpu.ir.module import Target
from vgpu.ir.ops import EFFECTS, REMOVABLE
from vgpu.ir.text import kernel_text
from vgpu.ir.text_parser import parse_kernel
from vgpu.ir.verify import verify_kernel
from vgpu.ptx.module import PtxModule
from vgpu.settings import KINDS

KERNELS = {
    "nvidia": ("calls", "rows", "tile", "staged", "arithmetic"),
    "gfx90a": ("saxpy", "collatz"),
    "gfx1100": ("saxpy", "places"),
}
CASES = [(vendor, name) for vendor, names in KERNELS.items() for name in names]


@functools.cache
def module_for(vendor):
    if vendor != "nvidia":
        return compiled(vendor)
    return PtxModule([build(Path(__file__).with_name("kernels.cu"), "-ptx", "-lineinfo").read_text()])


def lowered(vendor, name, checked=False):
    kernel = module_for(vendor).lower(name, Target(90, (64, 1, 1), True, checked, checked))
    if checked:
        checks.instrument(kernel, frozenset(KINDS), pauses=True)
    return kernel


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(("vendor", "name"), CASES)
def test_a_parsed_kernel_compiles_to_the_same_program(vendor, name, checked):
    kernel = lowered(vendor, name, checked)
    parsed = parse_kernel(kernel_text(kernel))
    verify_kernel(parsed)
    assert kernel_text(parsed) == kernel_text(kernel)
    ours, theirs = build_program(kernel), build_program(parsed)
    for field in ("code", "points", "sites", "patterns", "live", "symbols", "block_order", "threaded", "handlers"):
        assert getattr(ours, field) == getattr(theirs, field), field


def test_what_each_pass_dumps_reads_back(monkeypatch, capsys):
    monkeypatch.setenv(DUMP_VARIABLE, "*")
    for vendor, name in CASES:
        build_program(lowered(vendor, name, checked=name == "tile"))
        build_program(lowered(vendor, name))
    _, *parts = re.split(r"^; after (\w+)\n", capsys.readouterr().err, flags=re.M)
    names, used = set(parts[::2]), set()
    for text in parts[1::2]:
        if "\nroutine " not in text:
            kernel = parse_kernel(text)
            assert kernel_text(kernel) + "\n" == text
            used.update(op.code for op in kernel.functions[0].operations())
    assert names > {each.name for each in PASSES} | {"lower", "spaces", "blends"}
    with_attributes = {code for code in EFFECTS | REMOVABLE if code.attribute_types != (type(None),)}
    assert with_attributes - used == set()


def test_functions_that_share_a_name_stay_apart():
    text = """kernel "k" warp_size=32

function "k"
b0:
  call<"f#1">
  exit

function "f"
b0:
  return

function "f#1"
b0:
  return
"""
    kernel = parse_kernel(text)
    assert [function.name for function in kernel.functions] == ["k", "f", "f"]
    assert kernel.functions[0].blocks[0].ops[0].attr is kernel.functions[2]
    assert kernel_text(kernel) == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%x:i32 = frob 1:i32", "there is no operation named frob"),
        ("%x:i32 = add %y, 1:i32", "%y is never defined"),
        ("%x:i32, %x:i32 = active", "%x is defined twice"),
        ("%x:f32 = active", "expected a width such as i32, found f32"),
        ("%x:i32 = special<thread_id>", "expected Special, found thread_id"),
        ("%x:i32 = load<Access(global)> 1:i1, 0:i64", "Access needs its field bits"),
        ("%x:i32 = load<Access(global, 32, colour=3)> 1:i1, 0:i64", "Access has no colour field"),
        ("%x:i32 = first [0, 3 .. 31]:i32", "a range needs its first two numbers and its last"),
        ('%x:i64 = symbol<"open>', "expected a string in double quotes"),
        ("%x:i32 = active !7", "the source !7 is not declared yet"),
        ("%x:i32 = first 1:i32 2:i32", "expected the end of the line, found 2"),
        ("jump nowhere\nother:", "nowhere is never defined"),
        ("pause\nother:", "a block must end in jump, branch, exit or return"),
    ],
)
def test_bad_text_is_refused_by_its_line(line, message):
    with pytest.raises(InvalidCode, match=re.escape(f"line 4 of the IR: {message}")):
        parse_kernel(f'kernel "k" warp_size=32\nfunction "k"\nentry:\n{line}\nexit\n')


def test_text_that_is_cut_short_anywhere_is_refused_or_is_a_kernel():
    text = (Path(__file__).parents[1] / "compiler/passes/serial_loops/sum_of_a_row.ir").read_text()
    text = text.partition("; after serial_loops\n")[2]
    accepted = []
    for end in range(0, len(text), 3):
        try:
            parse_kernel(text[:end])
        except InvalidCode:
            continue
        accepted.append(text[end:].strip())
    assert set(accepted) <= {""}
