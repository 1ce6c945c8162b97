"""Indexing, initialisers, signatures and linking."""

import struct
import subprocess
import sys

import pytest
from support.ptx import HEADER, compute

from vgpu.errors import InvalidCode, Unsupported
from vgpu.ir.module import Parameter, Relocation
from vgpu.ptx.module import PtxModule


def variables(*texts):
    return {variable.name: variable for variable in PtxModule([HEADER + text for text in texts]).variables}


@pytest.mark.parametrize(
    ("declaration", "size", "initial"),
    [
        (".global .u32 v;", 4, b""),
        (".global .align 4 .b8 v[4] = {1, 2, 255};", 4, b"\x01\x02\xff"),
        (".global .align 8 .u16 v[] = {1, 65535};", 4, b"\x01\0\xff\xff"),
        (".global .b8 v[3] = { 1,\n 257, 0 };", 3, b"\1\1\0"),
        (".global .b8 v[] = {10, 010};", 2, b"\x0a\x08"),
        (".global .s16 v[] = {-2, 0x10, 010};", 6, struct.pack("<3h", -2, 16, 8)),
        (".const .f32 v[3] = {1.5, 0f40000000, -1e40};", 12, struct.pack("<3f", 1.5, 2, float("-inf"))),
        (".global .f64 v = 0d3FF8000000000000;", 8, struct.pack("<d", 1.5)),
        (".global .u8 v[][3] = {{1}, {2, 3}};", 6, bytes([1, 0, 0, 2, 3, 0])),
        (".global .v2 .u8 v[2] = {{1, 2}, {3, 4}};", 4, bytes([1, 2, 3, 4])),
        (".global .u32 v = (1 << 4) + 7 % 4 /* ; */;", 4, struct.pack("<I", 19)),
    ],
)
def test_initialiser(declaration, size, initial):
    variable = variables(declaration)["v"]
    assert (variable.size, variable.initial) == (size, initial)


def test_addresses_in_initialisers_are_relocations():
    packed = ", ".join(f"{0xFF << 8 * byte:#x}(generic(target)+4)" for byte in range(8))
    found = variables(
        f""".global .attribute(.managed) .u32 target[4];
        .global .u64 table[3] = {{0, generic(target)+8, target}};
        .const .u8 packed[9] = {{7, {packed}}};"""
    )
    assert found["table"].relocations == (Relocation(8, "target", 8), Relocation(16, "target", 0))
    assert found["packed"].relocations == (Relocation(1, "target", 4),)
    assert found["target"].managed and found["packed"].constant


def test_signature():
    module = PtxModule([HEADER + """
        .shared .align 4 .b8 used[12]; .shared .b8 unused[500]; .extern .shared .align 16 .b8 dynamic[];
        .func helper() { .local .align 8 .b8 frame[24]; .reg .b32 r; ld.shared.b32 r, [used]; ret; }
        .entry k(.param .u8 a, .param .align 16 .b8 b[20], .param .u64 .ptr .global .align 1 c)
        .maxntid 64, 2 .pragma "nounroll"; .reqnctapercluster 2
        { .shared .b8 own[3]; .local .b32 frame[2]; .reg .b32 r; mov.u32 r, dynamic; call helper; }"""])  # fmt: skip
    signature = module.signature("k")
    assert signature.parameters == (Parameter(0, 1), Parameter(16, 20), Parameter(40, 8))
    assert (signature.parameter_bytes, signature.shared_bytes, signature.local_bytes) == (48, 16, 32)
    assert (signature.max_threads, signature.required_cluster, module.architecture) == (128, (2, 1, 1), 90)


@pytest.mark.parametrize(
    "first",
    [
        ".entry a() { ret; }",
        ".entry a() {\n// }\n{\nret;\n}\n}",
        ".entry a() {\n// {\nret;\n}",
        ".entry a() {\n/*\n}\n*/ ret;\n  }",
        '.file 1 "x//{y.cu", 5, 6\n.entry a() { ret; }\n.section .debug_str {\n.b8 1\n}',
    ],
)
def test_braces_in_comments_and_odd_layouts_do_not_hide_a_kernel(first):
    text = f"{HEADER}{first}\n.entry b() {{\nret;\n}}\n\0"
    assert (
        list(PtxModule([text]).kernel_names) == list(PtxModule([text.replace("\n", "\r\n")]).kernel_names) == ["a", "b"]
    )


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("", InvalidCode, "no .target"),
        ("int main() {}", InvalidCode, "line 1: expected the .version directive"),
        (HEADER + ".entry k() { ret;", InvalidCode, "line 4.*truncated"),
        (HEADER + ".global .u8 v[1] = {1, 2};", InvalidCode, "more initial values"),
        (HEADER + ".global .u33 v;", InvalidCode, "unknown directive .u33"),
        (HEADER + ".entry k() {} .entry k() {}", InvalidCode, "k is defined twice"),
        (HEADER.replace("64", "32"), Unsupported, "build for 64 bits"),
    ],
)
def test_malformed_module(text, error, message):
    with pytest.raises(error, match=message):
        PtxModule([text])


def test_linking_keeps_private_names_apart_and_prefers_strong_definitions():
    getter = ".func (.reg .b32 r) {}() {{ ld.global.u32 r, [own]; ret; }}"
    here = f""".global .u32 own = 1; .extern .global .u32 theirs; .extern .func (.reg .b32 r) other();
        .weak {getter.format("chosen")}"""
    there = f""".global .u32 own = 20; .visible .global .u32 theirs = 300;
        .visible {getter.format("other")} .visible {getter.format("chosen")}"""
    body = """ld.global.u32 %r0, [own]; ld.global.u32 %r1, [theirs]; call (%r2), other; call (%r3), chosen;
        add.u32 %d, %r0, %r1; add.u32 %d, %d, %r2; mad.lo.u32 %d, %r3, 1000, %d;"""
    assert compute(body, here, linked=[there]) == [20321] * 32


def test_link_errors():
    with pytest.raises(InvalidCode, match="v is defined in two"):
        variables(".visible .global .u32 v;", ".visible .global .u32 v;")
    with pytest.raises(InvalidCode, match="address of missing"):
        variables(".extern .global .u32 missing; .global .u64 v = missing;")


def test_a_signature_needs_no_lowering():
    script = f"""import sys; from vgpu.ptx.module import PtxModule
PtxModule([{HEADER + ".entry k() { ret; }"!r}]).signature("k")
sys.exit(any(name in sys.modules for name in ("vgpu.ptx.lowering", "vgpu.ptx.parser", "vgpu.ir.builder")))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_local_bytes_follow_the_deepest_chain_through_a_function_that_the_kernel_also_calls():
    text = """.version 8.0 .target sm_80 .address_size 64
        .func a() { .local .b8 x[64]; ret; }
        .func b() { .local .b8 y[8]; call a; ret; }
        .entry k() { call a; call b; ret; }"""
    assert PtxModule([text]).signature("k").local_bytes == 72
