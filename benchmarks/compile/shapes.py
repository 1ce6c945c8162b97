"""Kernels in PTX that grow in different ways. Each shape takes about how many instructions it should have."""

from collections.abc import Callable, Iterator

Shape = Callable[[int], Iterator[str]]
SHAPES: dict[str, Shape] = {}
_FUNCTIONS_END = "// the kernel"  # the lines that a shape gives before this one go outside the kernel


def shape(function: Shape) -> Shape:
    SHAPES[function.__name__] = function
    return function


def text_of(name: str, size: int) -> str:
    """A shape finds its thread's number in %t and a word of memory in %x, which is stored back at `end`."""
    functions, _, body = "\n".join(SHAPES[name](size)).rpartition(_FUNCTIONS_END)
    return f""".version 8.0
.target sm_80
.address_size 64
{functions}
.visible .entry {name}(.param .u64 words) {{
.reg .b32 %t, %x, %y, %r<{size}>; .reg .b64 %word, %rd<{size}>; .reg .pred %p<{size}>;
mov.u32 %t, %tid.x; ld.param.u64 %word, [words]; mad.wide.u32 %word, %t, 4, %word; ld.global.u32 %x, [%word];
{body}
end: st.global.u32 [%word], %x;
}}
"""


def _mix(number: int, register: str = "%x") -> str:
    """Two instructions that nothing can fold away."""
    return f"mad.lo.u32 {register}, {register}, 5, {number}; xor.b32 {register}, {register}, %t;"


def _seldom(number: int) -> str:
    """Sets a predicate that differs between lanes, and seldom holds."""
    return f"setp.eq.u32 %p{number}, %x, {number};"


@shape
def straight_line(size: int) -> Iterator[str]:
    for n in range(size // 4):
        yield f"{_mix(n)} ld.global.u32 %r{n}, [%word+{n % 8 * 256}]; add.u32 %x, %x, %r{n};"


@shape
def early_exits(size: int) -> Iterator[str]:
    for n in range(size // 4):
        yield f"{_mix(n)} {_seldom(n)} @%p{n} bra end;"


@shape
def branches(size: int) -> Iterator[str]:
    """One `if` after another, each of which uses a value from the kernel's start."""
    for n in range(size // 6):
        yield f"{_seldom(n)} @%p{n} bra after{n}; {_mix(n)} st.global.u32 [%word], %x; after{n}: add.u32 %x, %x, 1;"


@shape
def deep_nesting(size: int) -> Iterator[str]:
    """Each `if` is inside the one before."""
    depth = size // 6
    for n in range(depth):
        yield f"{_mix(n)} {_seldom(n)} @%p{n} bra after{n};"
    for n in reversed(range(depth)):
        yield f"after{n}: {_mix(n)}"


@shape
def loops(size: int) -> Iterator[str]:
    """Each reads memory in steps, for a count that differs between lanes."""
    for n in range(size // 9):
        yield f"and.b32 %r{n}, %x, 3; mad.wide.u32 %rd{n}, %r{n}, 4, %word;"
        yield f"again{n}: ld.global.u32 %y, [%rd{n}]; add.u32 %x, %x, %y; add.u64 %rd{n}, %rd{n}, 4;"
        yield f"sub.s32 %r{n}, %r{n}, 1; setp.gt.s32 %p{n}, %r{n}, 0; @%p{n} bra again{n}; add.u32 %x, %x, 1;"


@shape
def barriers(size: int) -> Iterator[str]:
    yield ".shared .b32 row[64]; mov.u32 %r0, row; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %y, %t, 33;"
    yield "mad.lo.u32 %r2, %y, 4, %r0;"
    for n in range(size // 6):
        yield f"st.shared.u32 [%r1], %x; bar.sync 0; ld.shared.u32 %x, [%r2]; bar.sync 0; {_mix(n)}"


@shape
def live_registers(size: int) -> Iterator[str]:
    """All the values are made before any is used. Now and then a branch changes one."""
    count = size // 4
    for n in range(count):
        yield f"{_mix(n)} mov.u32 %r{n}, %x;"
        if n % 16 == 0:
            yield f"{_seldom(n)} @%p{n} bra after{n}; ld.global.u32 %r{n}, [%word]; after{n}:"
    for n in range(count):
        yield f"add.u32 %x, %x, %r{n};"


@shape
def switch(size: int) -> Iterator[str]:
    count = size // 3
    yield f"cases: .branchtargets {', '.join(f'case{n}' for n in range(count))};"
    yield f"rem.u32 %y, %x, {count}; brx.idx %y, cases;"
    for n in range(count):
        yield f"case{n}: {_mix(n)} bra end;"


@shape
def calls(size: int) -> Iterator[str]:
    """Of as many different functions."""
    count = size // 20
    for n in range(count):
        yield f".func (.param .b32 out) f{n}(.param .b32 in) {{ .reg .b32 %x, %t; mov.u32 %t, %tid.x;"
        yield f"ld.param.b32 %x, [in]; {' '.join(_mix(n + step) for step in range(7))} st.param.b32 [out], %x; }}"
    yield _FUNCTIONS_END
    for n in range(count):
        yield f"{{ .param .b32 in, out; st.param.b32 [in], %x; call (out), f{n}, (in); ld.param.b32 %x, [out]; }}"


@shape
def variables(size: int) -> Iterator[str]:
    """In shared and in local memory."""
    for n in range(size // 10):
        yield f".shared .b32 s{n}; .local .b32 l{n}[2]; st.shared.u32 [s{n}], {n}; st.local.u32 [l{n}+4], %x; {_mix(n)}"
        yield f"ld.shared.u32 %r{n}, [s{n // 2}]; ld.local.u32 %y, [l{n // 2}+4];"
        yield f"add.u32 %x, %x, %r{n}; add.u32 %x, %x, %y; {_mix(n)}"


@shape
def shuffles(size: int) -> Iterator[str]:
    """After a barrier that some lanes skip, so that each shuffle may have to wait for the others."""
    yield f"{_seldom(1)} @%p1 bra apart; bar.warp.sync 0xffffffff; apart:"
    for n in range(size // 4):
        yield f"shfl.sync.bfly.b32 %r{n}, %x, {n % 31 + 1}, 31, 0xffffffff; add.u32 %x, %x, %r{n}; {_mix(n)}"


@shape
def state_machine(size: int) -> Iterator[str]:
    """One long loop, in which each state goes round again or on to the next."""
    yield "mov.u32 %y, 0; again: add.u32 %y, %y, 1; setp.gt.u32 %p0, %y, 3; @%p0 bra end;"
    for n in range(1, size // 4):
        yield f"{_mix(n)} {_seldom(n)} @%p{n} bra again;"
    yield "bra again;"
