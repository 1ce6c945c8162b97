"""How an instruction's meaning is declared.

    @formula("v_{min,max}_{i32,u32}", "T = T T")
    def extreme(op: Operation, a: Value, b: Value) -> Value: ...

Braces list alternatives, and blanks separate names. The signature gives the type of the result, then of each source:
a type such as f32, i16 or u64; `mask`, a predicate kept in scalar registers; `T`, the last type in the name; or `D`,
the first. Sources arrive with their modifiers applied, and an f16 arrives and leaves as a float. An `@instruction`
reads and writes its own operands. An instruction that a later generation renamed is declared by its oldest name.

The last argument says what the instruction asks of a card, for the profiler: a `Category`, which takes its format from
the types in the name, or a function from the name to a whole `Demand`.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from vgpu.amdgpu.decoder import WRITE_SCALARS, Instruction
from vgpu.ir.demands import Category, Demand, format_for, widest
from vgpu.ir.values import PRED, Type, Value

Handler = Callable[..., Value | None]  # takes the `Operation`, then a `Value` for each source
H = TypeVar("H", bound=Handler)
DeclaredDemand = Category | Callable[[str], Demand]

_RENAMED = {
    "s_add_co_ci": "s_addc", "s_sub_co_ci": "s_subb", "s_add_co_": "s_add_", "s_sub_co_": "s_sub_",
    "s_addk_co": "s_addk", "mad_co_": "mad_", "_num_": "_", "sub_clamp": "csub", "s_wait_alu": "s_waitcnt_depctr",
    "_nc_": "_", "add_co_ci": "addc_co", "sub_co_ci": "subb_co", "subrev_co_ci": "subbrev_co", "v_dual_": "v_",
    "_not1_": "n2_", "_not0_": "n1_", "s_ctz": "s_ff1", "s_clz_i32_u": "s_flbit_i32_b", "s_cls": "s_flbit",
    "v_clz_i32": "v_ffbh", "v_ctz_i32": "v_ffbl", "v_cls": "v_ffbh", "dx9_zero": "legacy", "dot2acc": "dot2c",
    "pk_rtz": "pkrtz", "pk_norm": "pknorm", "cvt_nearest": "cvt_rpi", "cvt_floor": "cvt_flr",
    "ds_load": "ds_read", "ds_storexchg": "ds_wrxchg", "ds_store": "ds_write", "_2addr_stride64": "2st64",
    "_2addr": "2",
}  # fmt: skip
_NEWER_SPELLINGS = re.compile("|".join(_RENAMED))
_TYPE = re.compile(r"[biuf](8|16|32|64)")
_PLACE_IN_NAME = {"D": 0, "T": -1}
_WITHOUT_DESTINATION = ("s_cmp", "s_set", "s_wait", "s_version", "s_barrier", "s_sleep")
_KINDS = {"b": "u", "u": "u", "i": "s", "f": "f"}


class Definition(NamedTuple):
    name: str
    handler: Handler
    demand: Demand
    result: Type | None = None
    sources: tuple[Type, ...] = ()


_declared: dict[str, tuple[Handler, str | None, DeclaredDemand]] = {}


def expand(patterns: str) -> Iterable[str]:
    for pattern in patterns.split():
        choices = [part.split(",") for part in re.split("[{}]", pattern)]
        yield from map("".join, itertools.product(*choices))


def formula(patterns: str, signature: str | None, demand: DeclaredDemand = Category.SIMPLE) -> Callable[[H], H]:
    def declare(handler: H) -> H:
        for name in expand(patterns):
            if name in _declared:
                raise ValueError(f"{name} is declared twice")
            _declared[name] = handler, signature, demand
        return handler

    return declare


def instruction(patterns: str, demand: DeclaredDemand) -> Callable[[H], H]:
    return formula(patterns, None, demand)


def type_named(word: str) -> Type:
    return PRED if word == "mask" else Type(_KINDS[word[0]], int(word[1:]))


def types_in(name: str) -> list[Type]:
    return [type_named(word) for word in name.split("_") if _TYPE.fullmatch(word)]


def _demand_of(name: str, category: Category) -> Demand:
    formats = [format_for(type.bits, type.floating) for type in types_in(name)]
    return Demand(category, widest(formats), is_machine_code=True)


def oldest_name(name: str) -> str:
    return _NEWER_SPELLINGS.sub(lambda match: _RENAMED[match[0]], name)


def declared_as(name: str) -> Definition | None:
    """Among the families that have been imported. `instructions.definition_of` imports them all."""
    name = oldest_name(name)
    # A family whose names differ only in the data that they move is declared by its first two words and a star.
    declared = _declared.get(name) or _declared.get("_".join(name.split("_")[:2]) + "_*")
    if declared is None:
        return None
    handler, signature, stated = declared
    demand = _demand_of(name, stated) if isinstance(stated, Category) else stated(name)
    if signature is None:
        return Definition(name, handler, demand)

    def resolve(word: str) -> Type:
        return types_in(name)[_PLACE_IN_NAME[word]] if word in _PLACE_IN_NAME else type_named(word)

    result, _, sources = signature.rpartition("=")
    result_type = resolve(result.strip()) if result else None
    return Definition(name, handler, demand, result=result_type, sources=tuple(map(resolve, sources.split())))


def scalar_words_written(i: Instruction, mask_words: int) -> range:
    """The scalar registers that an instruction names as its destination."""
    if i.encoding == "smem":
        if "load" in i.name:
            return range(i.dst, i.dst + transfer_of(i.name).elements)
        return range(i.dst, i.dst + 2) if "time" in i.name else range(0)
    if i.encoding in ("sop1", "sop2", "sopk") and not i.name.startswith(_WITHOUT_DESTINATION):
        types = types_in(i.name)
        return range(i.dst, i.dst + (2 if types and types[0].bits == 64 else 1))
    if i.name.startswith(WRITE_SCALARS):
        return range(i.dst, i.dst + 1)
    if i.name.startswith(("v_cmp_", "v_div_scale", "v_mad_u64", "v_mad_i64")) or "_co_" in i.name:
        return range(i.sdst, i.sdst + mask_words)
    return range(0)


class Transfer(NamedTuple):
    """What a load or store moves."""

    type: Type  # of one element
    elements: int
    half: int | None  # the half of the register that it uses, if not all


_OLD_SIZES = {
    "ubyte": "u8",
    "sbyte": "i8",
    "byte": "u8",
    "ushort": "u16",
    "sshort": "i16",
    "short": "u16",
    "dword": "b32",
}


@functools.cache
def transfer_of(name: str) -> Transfer:
    words = name.split("_")
    half = int("hi" in words) if "d16" in words else None
    for word in words:
        size, _, count = word.partition("x")
        size = _OLD_SIZES.get(size, size)
        if re.fullmatch(r"[biu]\d+", size):
            kind, bits = type_named(size)
            return Transfer(Type(kind, min(bits, 32)), int(count or max(bits // 32, 1)), half)
    return Transfer(Type("u", 32), 0, half)
