"""The instruction forms, written from the PTX manual and not from vgpu's own tables.

It names more than exist. Recording keeps the forms that ptxas accepts.
"""

import re
from functools import cache

from differential.cases import INPUTS, Case, expand
from differential.values import noise

INTS, WORDS, BITS = "<u16|u32|u64|s16|s32|s64>", "<u32|s32|u64|s64>", "<b16|b32|b64>"
ANY_INT, FLOATS, HALVES = "<u8|u16|u32|u64|s8|s16|s32|s64>", "<f16|bf16|f32|f64>", "<f16|f16x2|bf16|bf16x2>"
ROUND, MAYBE_ROUND, WHOLE = "<.rn|.rz|.rm|.rp>", "<|.rn|.rz|.rm|.rp>", "<.rni|.rzi|.rmi|.rpi>"
FTZ, SAT, SIGN = "<|.ftz>", "<|.sat>", "<u32|s32>"
TESTS, FLOAT_TESTS = "<eq|ne|lt|le|gt|ge|lo|ls|hi|hs>", "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"
_TYPE = re.compile(r"\.(pred|(?:[busf]|bf|tf)(?:8|16|32|64)(?:x2)?)(?=[. ]|$)")


def _kind(token, types):
    """T is the last type that the instruction names, S the one before it, and W twice T."""
    if token == "W":
        return f"{types[-1][0]}{int(types[-1][1:]) * 2}"
    return types[-1 - "TS".index(token)] if token in ("T", "S") else token


def forms(family, template, signature, every=1):
    """A template with no operands takes them in order. `every` thins out a very large product."""
    results, _, operands = (side.split() for side in signature.partition("="))
    for code in expand(template)[::every]:
        types = _TYPE.findall(code.split()[0])
        if " " not in code:
            code += " " + ", ".join(["|".join(["%d", "%q"][: len(results)]), *INPUTS[: len(operands)]])
        outputs, inputs = (tuple(_kind(token, types) for token in side) for side in (results, operands))
        yield Case(code.replace("¦", "|"), outputs, inputs, family, alone=family in ("fusion", "undefined"))


_INTEGER = [
    (f"<add|sub|min|max|div|rem|mul.lo|mul.hi>.{INTS}", "T = T T"),
    ("<add|sub>.sat.s32", "T = T T"),
    ("<add|min|max><|.relu>.<u16x2|s16x2>", "T = T T"),
    ("<min|max>.relu.s32", "T = T T"),
    ("mul.wide.<u16|s16|u32|s32>", "W = T T"),
    ("mad.wide.<u16|s16|u32|s32>", "W = T T W"),
    (f"<mad.lo|mad.hi|sad>.{INTS}", "T = T T T"),
    ("<mad|mad24>.hi.sat.s32", "T = T T T"),
    (f"mul24.<lo|hi>.{SIGN}", "T = T T"),
    (f"mad24.<lo|hi>.{SIGN}", "T = T T T"),
    ("<abs|neg>.<s16|s32|s64>", "T = T"),
    (f"<dp4a|dp2a.lo|dp2a.hi>.{SIGN}.{SIGN}", "u32 = u32 u32 u32"),
    (f"<div|rem|mul.hi|mul.lo>.{INTS} %d, %a, <1|7|16|-1|-3>", "T = T"),
    *(
        (f"{first}.{type} %q, %c, %b{third}; {second}", f"{type} {type} = {type} {type} {type}")
        for type in expand(WORDS)
        for first, third in (("add.cc", ""), ("sub.cc", ""), ("mad.lo.cc", ", %a"), ("mad.hi.cc", ", %a"))
        for second in (
            f"<addc|subc>.{type} %d, %a, %b",
            f"<addc|subc>.cc.{type} %d, %a, %b; <addc|subc>.{type} %q, %q, 0",
            f"madc.<lo|hi>.cc.{type} %d, %a, %b, %c; addc.{type} %q, %q, 0",
        )
    ),
]

_BITS = [
    ("<and|or|xor>.<pred|b16|b32|b64>", "T = T T"),
    ("<not|cnot>.<pred|b16|b32|b64>", "T = T"),
    (f"<shl|shr>.{BITS}", "T = T count"),
    (f"shr.{INTS}", "T = T count"),
    ("<shl.b|shr.u|shr.s><16|32|64> %d, %a, <0|5|16|32|63|64|300>", "T = T"),
    ("shf.<l|r>.<clamp|wrap>.b32", "T = T T count"),
    ("shf.<l|r>.<clamp|wrap>.b32 %d, %a, %b, <0|13|32|40>", "T = T T"),
    ("<popc|clz>.<b32|b64>", "u32 = T"),
    ("brev.<b32|b64>", "T = T"),
    (f"bfind<|.shiftamt>.{WORDS}", "u32 = T"),
    ("and.b32 %q, %b, 31; shr.s32 %d, %c, 2; fns.b32 %d, %a, %q, %d", "b32 b32 = b32 count count"),
    ("and.b32 %q, %b, 31; fns.b32 %d, %a, %q, <0|1|-1|3|-3|-17|32>", "b32 b32 = b32 count"),
    (f"bfe.{WORDS}", "T = T count count"),
    # Not a start past the top bit, nor a field of 32 that runs past it: ptxas folds those constants against the manual.
    (f"bfe.{WORDS} %d, %a, <0|8|28|31>, <0|1|8|32>", "T = T"),
    ("bfi.<b32|b64>", "T = T T count count"),
    ("bfi.<b32|b64> %d, %a, %b, <0, 32|0, 0|0, 8|12, 8|12, 31|32, 8|32, 32>", "T = T T"),
    (f"szext.<clamp|wrap>.{SIGN}", "T = T count"),
    ("bmsk.<clamp|wrap>.b32", "T = count count"),
    ("prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16>", "T = T T T"),
    ("prmt.b32 %d, %a, %b, <0x0123|0x5410|0x7632|0x8880|0xf9a4|0x3210>", "T = T T"),
    (f"lop3.b32 %d, %a, %b, %c, <{'|'.join(map(str, range(0, 256, 5)))}|0x80|0xe8|0xca>", "T = T T T"),
    ("lop3.<and|or>.b32 %d¦%q, %a, %b, %c, <0x80|0x96>, %e", "T pred = T T T pred"),
    ("mov.b64 %d, {%a, %b}", "b64 = b32 b32"),
    ("mov.b32 %d, {%a, %b}", "b32 = b16 b16"),
    ("mov.b64 %d, {%a, %b, %c, %e}", "b64 = b16 b16 b16 b16"),
    ("mov.b64 {%d, %q}, %a", "b32 b32 = b64"),
    ("mov.b64 {_, %d, _, %q}, %a", "b16 b16 = b64"),
    (".reg .b128 t; mov.b128 t, {%a, %b}; mov.b128 {%q, %d}, t", "b64 b64 = b64 b64"),
    (".reg .v2 .b32 t; mov.v2.b32 t, {%a, %b}; mov.b32 %d, t.y; mov.b32 %q, t.x", "b32 b32 = b32 b32"),
    ("mov.<f32|f64> %d, <0.1|-1e-3|0f3DCCCCCD|0d3FB999999999999A>", "T = T"),
    ("mov.b32 %d, <0b101|017|-7U|(3+4)*5|1?2:3|~5&0xff|WARP_SZ|-7/2>", "T = T"),
]

_NEAR_SMALLEST = ".reg .b32 t; and.b32 t, %a, 0x80000003; or.b32 t, t, 0x800000; "
_FLOAT = [
    (f"<add|sub|mul>{MAYBE_ROUND}{FTZ}{SAT}.<f32|f64>", "T = T T"),
    (f"<fma|mad>{ROUND}{FTZ}{SAT}.<f32|f64>", "T = T T T"),
    (f"div{ROUND}{FTZ}.<f32|f64>", "T = T T"),
    (f"<rcp|sqrt>{ROUND}{FTZ}.<f32|f64>", "T = T"),
    (f"<abs|neg>{FTZ}.<f32|f64>", "T = T"),
    (f"<min|max>{FTZ}<|.NaN><|.xorsign.abs>.<f32|f64>", "T = T T"),
    ("copysign.<f32|f64>", "T = T T"),
    # Results on both sides of the smallest normal number, where flushing and rounding meet.
    (f"{_NEAR_SMALLEST}mul{ROUND}.ftz.f32 %d, t, 0f3F7FFFFF; div{ROUND}.ftz.f32 %q, t, 0f3F800001", "f32 f32 = b32", 5),
    (f"{_NEAR_SMALLEST}mov.b32 %q, 0x1F000000; fma{ROUND}.ftz.f32 %d, %q, <0f94C00000|0f95400000>, t", "f32 f32 = b32"),
    (
        ".reg .b64 t; shl.b64 t, %a, 24; and.b64 t, t, 0xFF000000; sub.u64 t, 0x3810000000000000, t; "
        f"cvt{ROUND}.ftz.f32.f64 %d, t",
        "f32 = b64",
    ),
    ("testp.<finite|infinite|number|notanumber|normal|subnormal>.<f32|f64>", "pred = T"),
]

_HALF = [
    (f"<add|sub|mul><|.rn>{FTZ}{SAT}.{HALVES}", "T = T T"),
    (f"fma.rn{FTZ}<|.sat|.relu>.{HALVES}", "T = T T T"),
    (f"fma.rn.oob<|.relu>.{HALVES}", "T = T T T"),
    (
        ".reg .b16 t; and.b16 t, %c, 0x8018; or.b16 t, t, 0x7FE7; "
        "fma.rn.oob.<f16|bf16> %d, <t, %b, %c|%a, t, %c|%a, %b, t>",
        "f16 = f16 f16 f16",
    ),
    (f"<abs|neg>{FTZ}.{HALVES}", "T = T"),
    (f"<min|max>{FTZ}<|.NaN><|.xorsign.abs>.{HALVES}", "T = T T"),
]

_APPROXIMATE = [
    (f"<rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh>.approx{FTZ}.<f32|f64|f16|f16x2|bf16|bf16x2>", "T = T"),
    (f"div.<approx|full>{FTZ}.f32", "T = T T"),
]

_COMPARE = [
    (f"setp.{TESTS}.<b16|b32|b64|u16|u32|u64|s16|s32|s64>", "pred pred = T T"),
    (f"setp.{FLOAT_TESTS}{FTZ}.<f32|f64|f16x2|bf16x2>", "pred pred = T T"),
    (f"setp.{FLOAT_TESTS}{FTZ}.<f16|bf16>", "pred = T T"),
    ("setp.<lt|ne>.<and|or|xor>.<s32|u64|f32|f64|f16x2> %d¦%q, %a, %b, <|!>%c", "pred pred = T T pred"),
    (f"set.<eq|lt|hs|geu|nan>{FTZ}.<u16|s16|u32|s32|f16|bf16|f32|f16x2|bf16x2>.<b32|u16|s64|f32|f64>", "S = T T"),
    (f"set.<eq|gt|leu>{FTZ}.<u16|s16|u32|s32|f16|bf16|f32|f16x2|bf16x2>.{HALVES}", "S = T T"),
    ("set.le.<and|or|xor>.<u32|f32|f16x2>.<s32|f32|f16x2> %d, %a, %b, <|!>%c", "S = T T pred"),
    ("selp.<b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64>", "T = T T pred"),
    (f"slct{FTZ}.<b16|u32|s64|f32|f64>.<s32|f32>", "S = S S T"),
]

_CONVERT = [
    (f"cvt{SAT}.{ANY_INT}.{ANY_INT}", "S = T"),
    (f"cvt{SAT}.<u8|s8|u16|s16|u32|s32>.<u8|s8|s16|u32> %d, %a", "b64 = b64"),
    (f"cvt{WHOLE}{FTZ}.{ANY_INT}.{FLOATS}", "S = T"),
    (f"cvt.rni.sat.{ANY_INT}.{FLOATS}", "S = T"),
    (f"cvt{ROUND}.{FLOATS}.{ANY_INT}", "S = T"),
    (f"cvt.rn<.ftz|.sat>.{FLOATS}.<s8|u32|s64>", "S = T"),
    (f"cvt<|.rn|.rz|.rm|.rp|.rni|.rzi|.rmi|.rpi>{FTZ}{SAT}.{FLOATS}.{FLOATS}", "S = T"),
    ("cvt<.rn|.rz><.relu|.satfinite|.relu.satfinite>.<f16|bf16>.f32", "S = T"),
    ("cvt<.rn|.rz><|.relu><|.satfinite>.<f16x2|bf16x2>.f32", "S = T T"),
    ("cvt<.rn|.rz|.rna><|.relu><|.satfinite>.tf32.f32", "b32 = T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32", "b16 = T T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f16x2", "b16 = T"),
    ("cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2>", "b32 = b16"),
    ("cvt.pack.sat.<u16|s16>.s32", "b32 = T T"),
    ("cvt.pack.sat.<u2|s2|u4|s4|u8|s8>.s32.b32", "b32 = T T T"),
]

_THREE_SIGNS, _VIDEO = f"{SIGN}.{SIGN}.{SIGN}", "<vadd|vsub|vabsdiff|vmin|vmax>"
_SIMD = "<vadd|vsub|vavrg|vabsdiff|vmin|vmax>"
_SELECTED = "<%a, %b|%a.b1, %b.h1|%a.h0, %b.b3>"
_HALF_WORDS = "<%d, %a, %b|%d.h0, %a.h21, %b.h03|%d.h1, %a, %b.h00>"
_BYTES = "<%d, %a, %b|%d.b20, %a.b7250, %b.b1346|%d.b310, %a, %b>"
_SHIFT, _ORDER = f"<vshl|vshr>.{SIGN}.{SIGN}.u32{SAT}.<clamp|wrap>", "<eq|ne|lt|le|gt|ge>"
_VIDEO_FORMS = [
    (f"{_VIDEO}.{_THREE_SIGNS}{SAT} %d, {_SELECTED}", "b32 = b32 b32", 2),
    (f"{_VIDEO}.{_THREE_SIGNS}.<add|min|max> %d, {_SELECTED}, %c", "b32 = b32 b32 b32", 2),
    (f"{_VIDEO}.{_THREE_SIGNS}.sat.<add|min|max> %d, {_SELECTED}, %c", "b32 = b32 b32 b32", 2),
    (f"{_VIDEO}.{_THREE_SIGNS}{SAT} %d.<b0|b2|h0|h1>, {_SELECTED}, %c", "b32 = b32 b32 b32", 5),
    (f"{_SHIFT} %d, <%a, %b|%a.h1, %b.b0>", "b32 = b32 count"),
    (f"{_SHIFT} %d.<h0|h1|b1>, %a, %b, %c", "b32 = b32 count b32", 2),
    (f"{_SHIFT}.<add|min|max>", "b32 = b32 count b32"),
    (f"vmad.{_THREE_SIGNS}<|.po>{SAT}<|.shr7|.shr15> %d, {_SELECTED}, %c", "b32 = b32 b32 b32", 5),
    (f"vmad.{_THREE_SIGNS}{SAT}<|.shr7> %d, <-%a, %b, %c|%a, %b, -%c|-%a.h0, -%b.h1, %c>", "b32 = b32 b32 b32"),
    (f"vset.{SIGN}.{SIGN}.{_ORDER} %d, {_SELECTED}", "b32 = b32 b32", 2),
    (f"vset.{SIGN}.{SIGN}.lt<.add %d|.min %d|.max %d| %d.b1| %d.h1>, %a, %b, %c", "b32 = b32 b32 b32"),
    (f"{_SIMD}2.{_THREE_SIGNS}<|.sat|.add> {_HALF_WORDS}, %c", "b32 = b32 b32 b32", 4),
    (f"{_SIMD}4.{_THREE_SIGNS}<|.sat|.add> {_BYTES}, %c", "b32 = b32 b32 b32", 4),
    (f"vset2.{SIGN}.{SIGN}.{_ORDER}<|.add> <%d, %a, %b|%d.h1, %a.h12, %b.h30>, %c", "b32 = b32 b32 b32", 3),
    (f"vset4.{SIGN}.{SIGN}.{_ORDER}<|.add> <%d, %a, %b|%d.b31, %a.b0426, %b.b5511>, %c", "b32 = b32 b32 b32", 3),
]  # fmt: skip


def _atomics():
    operations = {
        "<and|or|xor|exch>": "<b32|b64>", "<add|min|max>": WORDS, "<inc|dec>": "u32", "add": "<f32|f64>",
        "add.noftz": HALVES, "cas": BITS,
    }  # fmt: skip
    places = [(".global", "%global", ""), (".shared", "%shared", ""), ("", "%global", "")]
    places.append(("", "t", ".reg .b64 t; cvta.shared.u64 t, %shared; "))
    for space, address, prepare in places:
        for operation, types in operations.items():
            for type in expand(types):
                bits = 32 if type.endswith("x2") else type[-2:]
                before = f"{prepare}st.volatile{space}.b{bits} [{address}], %a; "
                after = f"; ld.volatile{space}.b{bits} %d, [{address}]"
                atom = f"atom{space}.{operation}.{type} %q, [{address}], %b{', %c' * (operation == 'cas')}"
                yield before + atom + after, f"{type} {type} = {type} {type} {type}"
                if space:
                    yield (
                        f"{before}red{space}.{operation}.{type} [{address}], %b{after}",
                        f"{type} = {type} {type} {type}",
                    )
    vectors = [("add", "f32", 32), *(("<add|min|max>.noftz", type, 16 << ("x" in type)) for type in expand(HALVES))]
    for operation, type, bits in vectors:
        yield (
            f"st.global.v2.b{bits} [%global], {{%a, %c}}; "
            f"atom.global.{operation}.v2.{type} {{%d, %q}}, [%global], {{%b, %a}}; "
            f"ld.volatile.global.v2.b{bits} {{%d, %q}}, [%global]",
            f"{type} {type} = {type} {type} {type}",
        )
    for space in ("global", "shared"):
        yield (
            f".reg .b128 x, y, z; mov.b128 x, {{%a, %b}}; mov.b128 y, {{%a, %c}}; mov.b128 z, {{%c, %a}}; "
            f"st.{space}.v2.b64 [%{space}], {{%a, %b}}; "
            f"atom.{space}.<cas.b128 x, [%{space}], y, z|exch.b128 x, [%{space}], y>; "
            f"<mov.b128 {{%d, %q}}, x|ld.volatile.{space}.v2.b64 {{%d, %q}}, [%{space}]>",
            "b64 b64 = b64 b64 b64",
        )
    yield (
        "st.global.b32 [%global], %a; "
        "atom.<relaxed|acquire|release|acq_rel>.<cta|cluster|gpu|sys>.global.add.u32 %q, [%global], %b; "
        "<fence.sc.gpu|fence.acq_rel.cta|membar.gl>; ld.acquire.gpu.u32 %d, [%global]",
        "u32 u32 = u32 u32",
        5,
    )


def _memory():
    for space in ("global", "shared"):
        fill = f"st.{space}.v2.b64 [%{space}], {{%a, %b}}; "
        yield f"{fill}ld.{space}.<b8|u8|s8|b16|u16|s16|b32|u32|s32|b64|s64> %d, [%{space}+8]", "b64 = b64 b64"
        yield f"{fill}ld.{space}.v2.<s8|u16|s32|b64> {{%d, %q}}, [%{space}]", "b64 b64 = b64 b64"
        yield f"{fill}ld.{space}.v4.<u8|s16|b32> {{_, %d, _, %q}}, [%{space}]", "b32 b32 = b64 b64"
        yield f"{fill}st.{space}.<b8|s16|u32> [%{space}+4], %b; ld.{space}.b64 %d, [%{space}]", "b64 = b64 b64"
        yield f"{fill}.reg .b128 t; ld.{space}.b128 t, [%{space}]; mov.b128 {{%q, %d}}, t", "b64 b64 = b64 b64"
        yield f".reg .b64 t; cvta.{space}.u64 t, %{space}; isspacep.<global|shared|local|const> %d, t", "pred = b64 b64"
    yield (
        "ld.global<.ca|.cg|.cs|.lu|.cv|.nc|.nc.L1::no_allocate.L2::128B|.L1::evict_last>.b64 %d, [%in]",
        "b64 = b64 b64",
    )
    yield "ldu.global.b64 %d, [%in]", "b64 = b64 b64"
    yield (
        "st.global<.wb|.cg|.cs|.wt>.b64 [%global], %a; prefetch.global.L2 [%global]; ld.b64 %d, [%global]",
        "b64 = b64 b64",
    )


# Lanes take part in the groups that the low bit of %e splits them into.
_SPLIT = ".reg .b32 m; .reg .pred p; vote.sync.ballot.b32 m, %e, -1; @!%e not.b32 m, m; "
_MEETING = "<shfl.sync.bfly.b32 %d, %a, 1, 31|redux.sync.add.u32 %d, %a|match.any.sync.b32 %d, %a>, -1;"
_WARP = [
    ("shfl.sync.<up|down|bfly|idx>.b32 %d¦%q, %a, %b, <0|31|0x1000|0x101f|0x181f|0x1c03|7|%c>, -1",
     "b32 pred = b32 count b32"),
    # The two sides of a branch meet in collectives at different places in the code.
    (f"@%b bra odd; {_MEETING} bra past; odd: xor.b32 %q, %c, 1; {_MEETING.replace('%a', '%q')} past: mov.b32 %q, 0",
     "b32 b32 = b32 pred b32", 4),
    ("shfl.sync.<up|down|bfly|idx>.b32 %d¦%q, %a, <0|1|5|16|37>, <0|31|0x181f>, -1", "b32 pred = b32"),
    ("vote.sync.<all|any|uni>.pred %d, <|!>%a, -1", "pred = pred"),
    (f"{_SPLIT}setp.gt.u32 p, %a, 2; vote.sync.<all|any|uni>.pred %d, p, m", "pred = b32 b32 b32 pred"),
    (f"{_SPLIT}setp.gt.u32 p, %b, 9; vote.sync.ballot.b32 %d, p, m; and.b32 %d, %d, m", "b32 = b32 b32 b32 pred"),
    (f"{_SPLIT}redux.sync.<add.u32|add.s32|min.u32|min.s32|max.u32|max.s32|and.b32|or.b32|xor.b32> %d, %b, <m|-1>",
     "b32 = b32 b32 b32 pred"),
    (f"{_SPLIT}match.any.sync.<b32 %d, %b|b64 %d, %c>, <m|-1>", "b32 = b32 count b64 pred"),
    (f"{_SPLIT}match.all.sync.b32 %d¦%q, <%a|%b>, <m|-1>", "b32 pred = b32 b32 b32 pred"),
    (f"{_SPLIT}bfind.u32 %q, m; shfl.sync.idx.b32 %d, %b, %q, 31, m", "b32 b32 = b32 b32 b32 pred"),
    ("elect.sync %d¦%q, -1", "b32 pred = b32"),
    ("mov.u32 %d, <%laneid|%lanemask_eq|%lanemask_lt|%lanemask_le|%lanemask_gt|%lanemask_ge|%nwarpid|%ntid.x|"
     "%ntid.z|%tid.y|%nctaid.x|%dynamic_smem_size|%total_smem_size|%cluster_nctarank|"
     "%cluster_ctarank|%clusterid.x|%nclusterid.x|%cluster_ctaid.x|%cluster_nctaid.y>", "b32 = b32"),
    ("mov.u32 %d, <%reserved_smem_offset_begin|%reserved_smem_offset_end|%reserved_smem_offset_cap|"
     "%reserved_smem_offset_0|%reserved_smem_offset_1|%aggr_smem_size|slots>", "b32 = b32"),
    ("<bar|barrier>.red.popc.u32 %d, 1, <|128, ><|!>%a", "u32 = pred"),
    ("setp.lt.u32 %q, %a, <-1|3>; <bar|barrier>.red.<and|or>.pred %d, 0, %q", "pred pred = b32"),
]  # fmt: skip

# PTX leaves these undefined. They pin down what the card does.
_UNDEFINED = [
    ("mov.b32 %d, 77; @!%b bra past; activemask.b32 %q; shfl.sync.bfly.b32 %d, %a, 1, 31, %q; past: mov.b32 %q, 0",
     "b32 b32 = b32 pred"),
    ("mov.b32 %d, 77; setp.lt.u32 %q, %lane, 16; @%q shfl.sync.down.b32 %d, %b, 8, 31, 0xffff", "b32 pred = b32 b32"),
    ("setp.ge.u32 %q, %lane, 20; @%q exit; shfl.sync.down.b32 %d, %b, 4, 31, -1", "b32 pred = b32 b32"),
    (f"{_SPLIT}setp.gt.u32 p, %b, 9; vote.sync.ballot.b32 %d, p, m", "b32 = b32 b32 b32 pred"),
]  # fmt: skip


def _fusions():
    """Where does ptxas turn a multiply and an add into one fma? # stands for the type."""
    product, other = "mul.# t, %a, %b; ", "mul.# u, %c, %e; "
    test = ".reg .pred p; setp.lt.u32 p, %lane, 24; "
    templates = [
        product + "<add|sub|add.rn>.# %d, <t, %c|%c, t>",
        "mul.rn.# t, %a, %b; add.# %d, t, %c",
        product + "<neg.#|abs.#|mov.b@> u, t; <add|sub>.# %d, u, %c",
        product + "add.# %d, t, t",
        product + "add.# %d, t, %c; <mov.b@ %q, t|sub.# %q, %e, t|mul.# %q, t, %e|add.rn.# %q, t, %e>",
        product + other + "<add|sub>.# %d, <t, u|u, t>",
        product + other + "add.# %d, t, u; <mov.b@ %q, t|mov.b@ %q, u|add.# %q, t, %e|add.# %q, u, %a|sub.# %q, t, u>",
        product + "mul.# u, t, %c; add.# %d, u, %e",
        product + other + "add.# %q, t, %e; <add|sub>.# %d, <t, u|u, t><|; add.# %q, %q, u>",
        product + "<div.rn.# u, %c, %e|sqrt.rn.# u, %c|rcp.rn.# u, %c|min.# u, %c, %e>; add.# %d, t, u",
        product + ".reg .b64 n; cvt.u64.u32 n, %lane; <div.u64|rem.s64> n, %global, <n|7>; st.b64 [%global], n; "
        "add.# %d, t, %c",
        product + ".reg .b32 n; <div|rem>.u32 n, %index, %lane; st.b32 [%global], n; add.# %d, t, %c",
        product + "add.# t, t, %c; mul.# t, t, %e; sub.# %d, %a, t",
        product + "add.# u, t, %c; add.# %d, u, %e",
        product + "mov.b@ %d, %c; " + test + "@p add.# %d, t, %e",
        "mov.b@ t, %e; " + test + "@p mul.# t, %a, %b; add.# %d, t, %c",
        product + "bar.sync 0; add.# %d, t, %c",
        product + "mov.b@ %d, %c; " + test + "@p bra past; bar.warp.sync 0xff000000; "
        "add.# %d, t, %e; past: mov.b@ u, t",
        product + test + "@p bra past; bar.warp.sync 0xff000000; st.volatile.b@ [%global], %e; past: add.# %d, t, %c",
        product + "mov.b@ %d, %c; .reg .b32 n; .reg .pred p; and.b32 n, %lane, 3; "
        'again: .pragma "nounroll"; add.# %d, %d, t; sub.s32 n, n, 1; setp.ge.s32 p, n, 0; @p bra again',
    ]  # fmt: skip
    only_float = [
        "mul<|.ftz|.sat>.# t, %a, %b; add<|.ftz|.sat>.# %d, t, %c",
        "mul.# t, %a, <0f40400000|0f3F000000>; add.# %d, t, <%c|0f3F8CCCCD>",
    ]
    for type, bits in (("f32", 32), ("f64", 64), ("f16", 16), ("f16x2", 32), ("bf16x2", 32)):
        chosen = {"f32": templates + only_float, "f64": templates}.get(type, templates[:6])
        for template in chosen:
            code = f".reg .b{bits} t, u; mov.b{bits} %q, %a; " + template.replace("#", type).replace(".b@", f".b{bits}")
            yield code, f"{type} {type} = {type} {type} {type} {type}"


def _random_expressions():
    """Products and sums that share their results in every way."""
    for seed in range(120):
        choices, values, lines = iter(noise(f"expression {seed}", 64)), list(INPUTS), []
        for number in range(8):
            operation = ("mul", "mul", "mul", "add", "add", "sub", "sub", "neg")[next(choices) % 8]
            operands = [values[-1 - next(choices) % 3], values[next(choices) % len(values)]]
            operands = operands[:: 1 if next(choices) % 2 else -1][: 1 if operation == "neg" else 2]
            lines.append(f"{operation}.f32 v{number}, {', '.join(operands)}")
            values.append(f"v{number}")
        code = f".reg .f32 {', '.join(values[4:])}; {'; '.join(lines)}; mov.f32 %d, v7; mov.f32 %q, v6"
        yield code, "f32 f32 = f32 f32 f32 f32"


@cache
def all_cases():
    families = {
        "integer": _INTEGER, "bits": _BITS, "float": _FLOAT, "half": _HALF, "approximate": _APPROXIMATE,
        "compare": _COMPARE, "convert": _CONVERT, "video": _VIDEO_FORMS, "atomic": _atomics(), "memory": _memory(),
        "warp": _WARP, "undefined": _UNDEFINED, "fusion": [*_fusions(), *_random_expressions()],
    }  # fmt: skip
    cases = (case for family, entries in families.items() for entry in entries for case in forms(family, *entry))
    return {case.name: case for case in cases}
