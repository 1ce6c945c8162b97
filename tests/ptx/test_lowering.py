"""Errors, source lines, and the size of the IR that common code becomes."""

import contextlib
import itertools
import random
import re

import pytest
from differential.programs import Program
from support.ptx import kernel_text, lower

from vgpu.errors import InvalidCode, Unsupported, VgpuError
from vgpu.ir.spaces import Space
from vgpu.ptx import instructions
from vgpu.ptx.patterns import PATTERNS, matching_forms


def operations(body, before=""):
    """Those of the body, without the ones that `kernel_text` adds on other lines."""
    text = kernel_text(body, before)
    line = text[: text.index(body)].count("\n") + 1
    return [op for op in lower(text).functions[0].operations() if op.source.code_line == line]


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        ("frobnicate.b32 %d, %a;", Unsupported, "does not implement this instruction"),
        ("add.wrap.u32 %d, %a, 1;", Unsupported, r"\.wrap on add"),
        ("add.sat.u32 %d, %a, 1;", Unsupported, "combination of modifiers"),
        ("add.u32.u32 %d, %a, 1;", Unsupported, "combination of modifiers"),
        ("add.u32 %d, %a;", Unsupported, "with 2 operands"),
        ("add.u32 %d, -%a, 1;", Unsupported, "operand -%a"),
        ("mov.u32 %d, %pm3;", Unsupported, "special register %pm3"),
        ("add.u32 %d, %r8, 1;", InvalidCode, "%r8 is not declared"),
        ("add.u32 %d, %rd1, 1;", InvalidCode, "register of 64 bits"),
        ("add.u32 %d, %a.b1, 1;", InvalidCode, "no field .b1"),
        ("add.u32 4, %a, 1;", InvalidCode, "is no register"),
        ("add.u32 !%d, %a, 1;", InvalidCode, "is no register"),
        ("ld.global.v2.u32 {%d}, [%word];", InvalidCode, "expected 2 elements"),
        ("st.param.b32 [words], %a;", InvalidCode, "cannot be written"),
        ("bra nowhere;", InvalidCode, "no label nowhere"),
        ("{ inner: } bra inner;", InvalidCode, "no label inner"),
    ],
)
def test_errors_name_the_instruction_kernel_and_line(body, error, reason):
    opcode = re.findall(r"([a-z][\w.]*) [^;{:]*(?:\{%d\}[^;]*)?;", body)[-1]
    text = kernel_text(f".loc 1 77 3\n{body}", '.file 1 "app.cu"')
    with pytest.raises(error, match=rf"{opcode} in kernel probe, PTX line 9 \(app.cu:77\): .*{reason}"):
        lower(text)


def test_a_syntax_error_names_its_line():
    with pytest.raises(InvalidCode, match="line 9, in probe: expected"):
        lower(kernel_text("\nadd.u32 %d, %a %a, 1;"))


def test_damaged_text_is_never_a_traceback():
    generator, refused = random.Random(1), 0
    tokens = re.findall(r"[\w%]+|\s+|.", Program(9).ptx)
    positions = [index for index, token in enumerate(tokens) if not token.isspace()]
    for _ in range(120):
        damaged = tokens.copy()
        damaged[generator.choice(positions)] = generator.choice(["", tokens[generator.choice(positions)]])
        refused += 1
        with contextlib.suppress(VgpuError):
            lower("".join(damaged), "run")
            refused -= 1
    assert refused > 90


def test_no_opcode_fits_two_patterns():
    def spell(pattern):
        words = (generator.choice(slot.values + ("",) * slot.optional) for slot in pattern.slots)
        return ".".join([pattern.mnemonic, *filter(None, words)])

    generator = random.Random(1)
    instructions.load_all()
    for pattern in itertools.chain(*PATTERNS.values()):
        for opcode, count in itertools.product({spell(pattern) for _ in range(30)}, pattern.operand_counts):
            assert [form.pattern.syntax for form in matching_forms(opcode, count)] == [pattern.syntax], opcode


def test_source_lines_follow_inlining_and_calls():
    helper = """.file 1 "app.cu"\n.file 2 "lib.h"
        .func helper(.reg .b64 p) {
        .loc 1 10 1
        .loc 2 20 2, function_name a, inlined_at 1 10 1
        .loc 2 30 3, function_name b, inlined_at 2 20 2
        .loc 2 0 3
        st.volatile.u32 [p], 1; }"""
    kernel = lower(kernel_text(".loc 1 50 1\ncall helper, (%word);", helper))
    (store,) = (op for op in kernel.functions[0].operations() if op.source.instruction == "st.volatile.u32")
    assert store.source.lines == (("lib.h", 30), ("lib.h", 20), ("app.cu", 10), ("app.cu", 50))


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("mad.lo.s32 %d, %a, %t, 7;", ["mul", "add"]),
        ("shr.s32 %d, %a, 3;", ["ashr"]),
        ("rem.u32 %d, %a, 7;", ["urem"]),
        ("bfe.u32 %d, %a, 8, 4;", ["lshr", "and"]),
        ("lop3.b32 %d, %a, %t, %t, 0x3c;", ["xor"]),
        ("setp.lt.s32 %p0, %a, 4; selp.b32 %d, %a, 0, %p0;", ["icmp", "select"]),
        ("cvta.to.global.u64 %rd0, %word; ld.global.u32 %d, [%rd0+0];", ["load"]),
        ("mov.b32 %r0, 31; bra next; next: shfl.sync.down.b32 %d|%p0, %a, 4, %r0, -1;", ["sync", "permute"]),
        ("add.rn.f32 %r0, %a, %a; neg.f32 %r1, %r0; mul.rn.f32 %d, %r1, %a;", ["fadd", "xor", "fmul", "canonical"]),
        ("mul.f32 %r0, %a, %a; add.f32 %d, %r0, %t;", ["fma", "canonical"]),
    ],
)
def test_common_forms_fold(body, codes):
    assert [op.code.name for op in operations(body)] == codes


def test_a_debug_build_does_not_fuse():
    text = kernel_text("mul.f32 %r0, %a, %a; add.f32 %d, %r0, %t;").replace("sm_90", "sm_90, debug")
    assert {"fmul", "fadd"} < {op.code.name for op in lower(text).functions[0].operations()}


@pytest.mark.parametrize(
    ("address", "space"),
    [
        ("cvta.local.u64 %rd0, frame;", Space.LOCAL),
        ("cvta.shared.u64 %rd1, tile; mad.wide.u32 %rd0, %t, 4, %rd1;", Space.SHARED),
        ("cvta.shared.u64 %rd1, tile; sub.s64 %rd2, %word, %rd1; add.s64 %rd0, %rd1, %rd2;", Space.GENERIC),
    ],
)
def test_a_generic_access_gets_its_space_only_where_that_is_certain(address, space):
    body = f".local .b32 frame[4]; .shared .b32 tile[64]; {address} ld.u32 %d, [%rd0+4];"
    assert operations(body)[-1].attr.space is space
