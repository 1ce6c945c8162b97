"""PTX with the instructions that most programs use. It is never run: compiling it shows which native code they need."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

# In these lines {u32} is an operand that the warp's lanes share, {v32} is one that they do not, and {32} is each in
# turn. {=32} is a result. With 1 bit, they are predicates.
_BRACED = re.compile(r"\{([uv=]?)(\d+)\}")
_RELATIONS = "eq ne lt le gt ge"
_WIDTHS = (16, 32, 64)


def _each(template: str, **choices: str) -> Iterator[str]:
    """The template with every choice of words for the keywords, which it has in capitals."""
    for chosen in itertools.product(*map(str.split, choices.values())):
        line = template
        for name, word in zip(choices, chosen, strict=True):
            line = line.replace(name.upper(), word)
        yield line


def _arithmetic() -> Iterator[str]:
    yield from _each("OP.sN {=N}, {N}, {N}", op="add sub mul.lo min max", n="32 64")
    yield from _each("OP.uN {=N}, {N}, {N}", op="min max", n="32 64")
    yield from _each("OP.KIND32 {=32}, {32}, {32}", op="div rem mul.hi", kind="s u")
    yield from _each("OP.KIND64 {=64}, {64}, {u64}", op="div rem mul.hi", kind="s u")
    yield from _each("OP.bN {=N}, {N}, {N}", op="and or xor", n="16 32 64")
    yield from _each("OP.pred {=1}, {1}, {1}", op="and or xor")
    yield from _each("OPN {=N}, {N}, {32}", op="shl.b shr.u shr.s", n="16 32 64")
    yield from _each("OP.b32 {=32}, {32}", op="popc clz brev")
    yield from _each("setp.OP.sN {=1}, {N}, {N}", op=_RELATIONS, n="32 64")
    yield from _each("setp.OP.uN {=1}, {N}, {N}", op="lt le gt ge", n="32 64")
    yield from _each("setp.OP.s16 {=1}, {16}, {u16}", op="eq ne")
    yield from _each("selp.bN {=N}, {N}, {N}, {1}", n="16 32 64")
    yield from _each("cvt.KINDTO.KINDN {=TO}, {N}", kind="s u", to="16 32 64", n="16 32 64")
    yield from _each("OP.fN {=N}, {N}, {N}", op="add.rn sub.rn mul.rn div.rn min max", n="32 64")
    yield from _each("fma.rn.fN {=N}, {N}, {N}, {N}", n="32 64")
    yield from _each("OP.f32 {=32}, {32}", op="sqrt.rn rcp.rn ex2.approx lg2.approx rsqrt.approx cvt.rni.f32")
    yield from _each("OP.f32 {=32}, {v32}", op="ex2.approx.ftz rcp.approx.ftz rsqrt.approx.ftz cvt.sat.f32")
    yield from _each("setp.OP.f32 {=1}, {32}, {32}", op=f"{_RELATIONS} neu ltu leu gtu geu")
    yield from _each("setp.OP.f64 {=1}, {64}, {64}", op=f"{_RELATIONS} neu leu gtu geu")
    yield from _each("setp.OP.KIND32 {=1}, %lane, {u32}", op=_RELATIONS, kind="s u")
    yield from _each("cvt.rn.fTO.KINDN {=TO}, {N}", to="32 64", kind="s u", n="32 64")
    yield from _each("cvt.rzi.KIND32.fN {=32}, {N}", kind="s u", n="32 64")
    yield from _each("cvt.f32.KIND {=32}, {16}", kind="f16 bf16")
    yield from _each("cvt.rn.KIND.f32 {=16}, {32}", kind="f16 bf16")
    yield from ("cvt.f64.f32 {=64}, {32}", "cvt.rn.f32.f64 {=32}, {64}", "fma.rn.f16x2 {=32}, {v32}, {v32}, {v32}")
    yield from ("prmt.b32 {=32}, {v32}, {v32}, 0x5140", "dp4a.s32.s32 {=32}, {v32}, {v32}, {v32}")
    yield from _each("shfl.sync.MODE.b32 {=32}, {v32}, OFFSET, 31, -1", mode="bfly down idx", offset="1 2 4 8 16 {32}")
    yield from _each("shfl.sync.up.b32 {=32}, {v32}, OFFSET, 0, -1", offset="1 2 4 8 16")
    yield from ("vote.sync.ballot.b32 {=32}, {1}, -1", "bar.sync 0", "bar.warp.sync -1", "@{1} trap")
    yield from ("membar.gl", "membar.cta", "ld.param.u8 {=16}, [given+8]", "mov.u64 {=64}, table")


def _accesses() -> Iterator[str]:
    """To consecutive elements, to indexed ones, and to any address."""
    shapes = [(8, 1), (8, 4), (16, 1), (32, 1), (32, 2), (32, 4), (64, 1), (64, 2)]
    for bits, count in shapes:
        size, kind, wide = bits // 8 * count, f"{f'v{count}.' * (count > 1)}u{bits}", max(bits, 16)
        results, values = (f"{{ {', '.join([f'{{{mark}{wide}}}'] * count)} }}" for mark in "=v")
        places = [
            ("global", f"mad.wide.u32 %a64, %lane, {size}, %base", "%a64"),
            ("global", f"mad.wide.s32 %a64, {{v32}}, {size}, %base", "%a64"),
            ("global", f"mad.wide.u32 %a64, {{v32}}, {size}, %base", "%a64"),
            ("global", "mov.b64 %a64, {64}", "%a64"),
            ("shared", f"mad.lo.u32 %a32, %lane, {size}, {{u32}}", "%a32"),
            ("shared", "mov.b32 %a32, {32}", "%a32"),
        ]
        for space, setup, address in places:
            yield f"{setup}; ld.{space}.{kind} {results}, [{address}]"
            yield f"{setup}; st.{space}.{kind} [{address}], {values}"
            yield f"{setup}; @{{v1}} st.{space}.{kind} [{address}], {values}"
    yield from ("ld.local.u32 {=32}, [own+4]", "st.local.u32 [own+8], {32}", "@{v1} st.local.u32 [own+12], {32}")
    yield from _each("atom.global.OP.u32 {=32}, [{64}], {32}", op="add min max")
    yield from _each("atom.shared.add.KIND {=32}, [{32}], {32}", kind="u32 f32")
    yield from ("atom.global.add.u64 {=64}, [{64}], {v64}", "red.global.add.f32 [{64}], {v32}")
    yield "atom.global.cas.b32 {=32}, [{v64}], {v32}, {v32}"


def _tensor_cores() -> Iterator[str]:
    two, four, results = "{ {v32}, {v32} }", "{ {v32}, {v32}, {v32}, {v32} }", "{ {=32}, {=32}, {=32}, {=32} }"
    products = "m16n8k16.row.col.f32.f16.f16.f32 m16n8k16.row.col.f32.bf16.bf16.f32 m16n8k8.row.col.f32.tf32.tf32.f32"
    yield from _each(f"mma.sync.aligned.FORM {results}, {four}, {two}, {four}", form=products)
    yield from _each(f"ldmatrix.sync.aligned.FORM.shared.b16 {results}, [{{v32}}]", form="m8n8.x4 m8n8.x4.trans")
    yield from _each("cp.async.ca.shared.global [{v32}], [{v64}], SIZE, {v32}", size="4 8 16")
    yield from ("cp.async.commit_group", "cp.async.wait_group 1")
    yield from ("mbarrier.init.shared.b64 [{u32}], 1", "mbarrier.arrive.expect_tx.shared.b64 _, [{u32}], {u32}")
    yield "mbarrier.try_wait.parity.shared.b64 {=1}, [{u32}], {u32}"
    tile = "cp.async.bulk.tensor.2d"
    yield tile + ".shared::cluster.global.mbarrier::complete_tx::bytes [{u32}], [{u64}, { {u32}, {u32} }], [{u32}]"
    yield tile + ".global.shared::cta.bulk_group [{u64}, { {u32}, {u32} }], [{u32}]"
    yield "wgmma.fence.sync.aligned"
    sums = "{ %v32_0, %v32_1, %v32_2, %v32_3 }, {u64}, {u64}, 1, 1, 1"
    yield f"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {sums}, 0, 0"
    yield from ("wgmma.commit_group.sync.aligned", "wgmma.wait_group.sync.aligned 0")


def _statements(line: str) -> Iterator[str]:
    """For each way in which the operands can be shared, the line, and stores that keep its results alive."""
    operands = _BRACED.findall(line)
    for kinds in itertools.product(*[kind or "uv" for kind, _ in operands]):
        names = [f"%{kind.replace('=', 'd')}{operands[n][1]}_{n % 4}" for n, kind in enumerate(kinds)]
        yield _BRACED.sub("%s", line.replace("%", "%%")) % tuple(names)
        for name, (kind, bits) in zip(names, operands, strict=True):
            if kind == "=" and bits == "1":
                yield f"@{name} st.global.u32 [%base], %lane"
            elif kind == "=":
                yield f"st.global.u{bits} [%base], {name}"


def _opening() -> Iterator[str]:
    yield from (".reg .b32 %lane, %a32", ".reg .b64 %base, %own, %a64", ".local .align 4 .b8 own[16]")
    yield from _each(".reg .pred %KIND1_<4>", kind="u v d")
    yield from _each(".reg .bN %KINDN_<4>", kind="u v d", n="16 32 64")
    yield from ("mov.u32 %lane, %tid.x", "ld.param.u64 %base, [given]", "mad.wide.u32 %own, %lane, 8, %base")
    for number, bits in itertools.product(range(4), _WIDTHS):
        yield f"ld.param.u{bits} %u{bits}_{number}, [given+{8 + 8 * number}]"
        yield f"ld.global.u{bits} %v{bits}_{number}, [%own]"
    yield from _each("setp.ne.u32 %KIND1_N, %KIND32_N, 0", kind="u v", n="0 1 2 3")


def _kernel(name: str, lines: Iterable[str]) -> str:
    statements = [*_opening(), *(statement for line in lines for statement in _statements(line)), "ret"]
    body = "".join(f"{statement};\n" for statement in statements)
    return f".visible .entry {name}(.param .align 8 .b8 given[40])\n{{\n{body}}}\n"


def _control() -> Iterator[str]:
    """Loops that lanes leave together and apart, with values that go round them, and a warp that splits."""
    yield "@%v1_0 bra past; bar.sync 0; past: vote.sync.any.pred {=1}, {v1}, -1"
    for number, (bits, kind, sharing) in enumerate(itertools.product(_WIDTHS, "uv", "uv")):
        total, step = f"%d{bits}_0", f"{{{sharing}{bits}}}"
        yield (
            f"mov.b{bits} {total}, {{u{bits}}}; again{number}: add.s{bits} {total}, {total}, {step}; bar.sync 0;"
            f"ld.volatile.global.u32 %a32, [{{{kind}64}}]; setp.ne.u32 %d1_0, %a32, 0; @%d1_0 bra again{number};"
            f"st.global.u{bits} [%base], {total}"
        )
    yield "@{1} ret"


def common_code() -> str:
    parts = {"arithmetic": _arithmetic, "accesses": _accesses, "tensor_cores": _tensor_cores, "control": _control}
    kernels = [_kernel(name, lines()) for name, lines in parts.items()]
    return "".join([".version 8.0\n.target sm_90a\n.address_size 64\n.global .b32 table;\n", *kernels])
