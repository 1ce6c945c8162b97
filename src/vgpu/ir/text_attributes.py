"""Attributes as text. Records print as `Access(global, 32, count=4)`, and their types say how to read them back."""

from __future__ import annotations

import enum
import functools
import itertools
import json
import types
import typing
from collections.abc import Callable, Hashable, Sequence

from vgpu.ir.linear import Instruction, Operand, SerialBlock, SerialLoop
from vgpu.ir.opcodes import OPCODES, Opcode
from vgpu.ir.text_tokens import Tokens

_LARGEST_DECIMAL = 1 << 16
_SHORTEST_RANGE = 5
_KEYWORDS = {"none": None, "true": True, "false": False}


@functools.cache
def fields_of(kind: type) -> dict[str, object]:
    """The annotation of each field of a NamedTuple. Any other type has none."""
    return typing.get_type_hints(kind) if hasattr(kind, "_fields") else {}


def alternatives(annotation: object) -> tuple[object, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


# Printing


def number_text(number: int) -> str:
    return str(number) if abs(number) < _LARGEST_DECIMAL else hex(number)


def numbers_text(numbers: Sequence[int]) -> str:
    """Even steps print as `[0, 4 .. 124]`."""
    steps = {later - earlier for earlier, later in itertools.pairwise(numbers)}
    if len(numbers) >= _SHORTEST_RANGE and len(steps) == 1 and steps != {0}:
        return f"[{number_text(numbers[0])}, {number_text(numbers[1])} .. {number_text(numbers[-1])}]"
    return f"[{', '.join(map(number_text, numbers))}]"


def constant_text(constant: int | tuple[int, ...], bits: int) -> str:
    if isinstance(constant, tuple):
        return f"{numbers_text(constant)}:i{bits}"
    is_small_negative = bits >= 32 and 0 < (1 << bits) - constant < _LARGEST_DECIMAL
    return f"{number_text(constant - (1 << bits) if is_small_negative else constant)}:i{bits}"


def operation_text(code: Opcode, attribute: str, args: Sequence[str], results: Sequence[str]) -> str:
    text = f"{', '.join(results)} = {code}" if results else code.name
    if attribute:
        text += f"<{attribute}>"
    return f"{text} {', '.join(args)}".rstrip()


def attribute_text(value: object, indent: str = "  ") -> str:
    """A serial loop takes several lines, which start with `indent`."""
    if isinstance(value, enum.Enum):
        return value.name.lower()
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return number_text(value)
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, Operand):
        return f"${value.number}:i{value.bits}" if value.constant is None else constant_text(value.constant, value.bits)
    if isinstance(value, Instruction):
        args, results = ([attribute_text(each) for each in group] for group in (value.args, value.results))
        attribute = "" if value.attr is None else attribute_text(value.attr)
        return "{" + operation_text(value.code, attribute, args, results) + "}"
    if not isinstance(value, tuple):
        raise TypeError(f"{value!r} has no text form")
    if fields_of(type(value)):
        return _record_text(value, indent)
    if all(type(each) is int for each in value):
        return numbers_text(value)
    is_long = isinstance(value[0], Instruction | SerialBlock)
    return f"[{_listed([attribute_text(each, indent + '  ') for each in value], indent if is_long else None)}]"


def _record_text(record: tuple[object, ...], indent: str) -> str:
    """Fields that have no default come first, by position. The others are named, unless they hold the default."""
    defaults, texts = getattr(record, "_field_defaults", {}), []
    is_long = isinstance(record, SerialLoop | SerialBlock)
    for name, value in zip(fields_of(type(record)), record, strict=True):
        if name not in defaults or value != defaults[name]:
            text = attribute_text(value, indent + "  ")
            texts.append(f"{name}={text}" if is_long or name in defaults else text)
    return f"{type(record).__name__}({_listed(texts, indent if is_long else None)})"


def _listed(texts: list[str], indent: str | None) -> str:
    if indent is None:
        return ", ".join(texts)
    return ",".join(f"\n{indent}  {text}" for text in texts) + f"\n{indent}"


# Parsing


def read_numbers(tokens: Tokens) -> tuple[int, ...]:
    tokens.expect("[")
    numbers = [] if tokens.peek() == "]" else tokens.listed(tokens.number)
    if tokens.accept(".."):
        last = tokens.number()
        step = numbers[1] - numbers[0] if len(numbers) == 2 else 0
        if not step or (last - numbers[0]) % step or not 0 < (last - numbers[0]) // step < _LARGEST_DECIMAL:
            raise tokens.error("a range needs its first two numbers and its last, as in [0, 4 .. 124]")
        numbers = list(range(numbers[0], last + step, step))
    tokens.expect("]")
    return tuple(numbers)


def read_constant(tokens: Tokens) -> tuple[int | tuple[int, ...], int]:
    """Gives it and its width."""
    constant = read_numbers(tokens) if tokens.peek() == "[" else tokens.number()
    bits = tokens.width()
    if isinstance(constant, int) and constant < 0:
        constant += 1 << bits
    return constant, bits


def read_opcode(tokens: Tokens) -> Opcode:
    name = tokens.take()
    if name not in OPCODES:
        raise tokens.error(f"there is no operation named {name}")
    return OPCODES[name]


def read_attribute(tokens: Tokens, code: Opcode) -> Hashable:
    """What stands in angle brackets after an opcode, if anything."""
    if not tokens.accept("<"):
        return None
    value = read_value(tokens, code.attribute_types)
    tokens.expect(">")
    return value


def read_value(tokens: Tokens, kinds: Sequence[object]) -> Hashable:
    """Names of records and of members are looked for in `kinds`."""
    word = tokens.peek()
    if Operand in kinds and word != "none":
        return _read_operand(tokens)
    if word == "{":
        return _read_instruction(tokens)
    if word == "[":
        return _read_tuple(tokens, next((typing.get_args(kind) for kind in kinds if typing.get_args(kind)), ()))
    if word.startswith('"'):
        return tokens.string()
    if tokens.at_number():
        return tokens.number()
    tokens.take()
    for kind in kinds:
        if isinstance(kind, enum.EnumType) and word.upper() in kind.__members__:
            return kind[word.upper()]
        if isinstance(kind, type) and kind.__name__ == word and fields_of(kind):
            return _read_record(tokens, kind, fields_of(kind))
    if word not in _KEYWORDS:
        names = " or ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
        raise tokens.error(f"expected {names or 'a number or a string'}, found {word}")
    return _KEYWORDS[word]


def _read_tuple(tokens: Tokens, annotations: tuple[object, ...]) -> tuple[Hashable, ...]:
    if annotations == (int, ...):
        return read_numbers(tokens)
    kinds = [kind for annotation in annotations if annotation is not ... for kind in alternatives(annotation)]
    tokens.expect("[")
    values = [] if tokens.peek() == "]" else tokens.listed(lambda: read_value(tokens, kinds))
    tokens.expect("]")
    return tuple(values)


def _read_record(tokens: Tokens, make: Callable[..., Hashable], fields: dict[str, object]) -> Hashable:
    values: dict[str, Hashable] = {}

    def read_field() -> None:
        if tokens.peek(1) == "=":
            name = tokens.take()
            tokens.expect("=")
        else:
            name = next((each for each in fields if each not in values), "further")
        if name not in fields:
            raise tokens.error(f"{make.__name__} has no {name} field")
        values[name] = read_value(tokens, alternatives(fields[name]))

    tokens.expect("(")
    tokens.listed(read_field)
    tokens.expect(")")
    if missing := fields.keys() - values.keys() - getattr(make, "_field_defaults", {}).keys():
        raise tokens.error(f"{make.__name__} needs its field {min(missing)}")
    return make(**values)


def _read_operand(tokens: Tokens) -> Operand:
    """Of a serial loop, where everything is a scalar."""
    if not tokens.peek().startswith("$"):
        constant, bits = read_constant(tokens)
        return Operand(bits, True, constant)
    name = tokens.take()
    if not name[1:].isdecimal():
        raise tokens.error(f"the values of a serial loop have numbers, not names such as {name}")
    return Operand(tokens.width(), True, number=int(name[1:]))


def _read_instruction(tokens: Tokens) -> Instruction:
    tokens.expect("{")
    results = tokens.listed(lambda: _read_operand(tokens))
    tokens.expect("=")
    code = read_opcode(tokens)
    attribute = read_attribute(tokens, code)
    args = tokens.listed(lambda: _read_operand(tokens))
    tokens.expect("}")
    return Instruction(code, attribute, tuple(args), tuple(results))
