"""Splits a piece of PTX into tokens, and reads numbers and constant expressions from them."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable

from vgpu.ptx.syntax import Real

IDENTIFIER = r"[A-Za-z_$%][\w$]*"
COMMENT = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"  # one left open takes the rest, or each later /* would be searched too
STRING = r'"(?:[^"\\\n]|\\.)*"'
_LONGEST_NUMBER = 400
_NUMBER = r"0[xXfFdDbB]\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?U?"
_TOKEN = re.compile(rf"{COMMENT}|({IDENTIFIER}|{_NUMBER}|\.[\w:]*\w|{STRING}|<<|>>|[<>=!]=|&&|\|\||\S)")


class Malformed(Exception):
    """PTX that breaks the language's rules. Whoever knows the place turns it into `InvalidCode`."""


# The last two come from brackets nested hundreds deep, and from a number of thousands of digits.
UNREADABLE = (Malformed, RecursionError, ValueError)


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise Malformed("a constant is divided by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# From the loosest binding to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b)},
)
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}


def number(token: str) -> int | Real:
    if len(token) > _LONGEST_NUMBER:
        raise Malformed(f"a number has more than {_LONGEST_NUMBER} digits")
    try:
        prefix = token[:2].lower()
        if (prefix, len(token)) in (("0f", 10), ("0d", 18)):
            return Real(int(token[2:], 16), 32 if prefix == "0f" else 64)
        digits = token.removesuffix("U")
        if prefix in ("0x", "0b"):
            return int(digits, 0)
        if digits.isdigit():
            return int(digits, 8 if digits[0] == "0" else 10)
        if token[:1].isdigit() or token[1:2].isdigit():
            return Real(int.from_bytes(struct.pack("<d", float(token)), "little"), 64)
    except ValueError:
        pass
    raise Malformed(f"expected a number, found {token or 'the end'!r}")


def encode_real(literal: int | Real, bits: int) -> int:
    """A literal as the bits of a half, float or double."""
    if isinstance(literal, Real) and literal.bits in (32, bits) and literal.bits <= bits:
        return literal.encoding  # ptxas does not convert a 0f literal that stands for a double
    value: float
    if isinstance(literal, Real):
        (value,) = struct.unpack(
            "<f" if literal.bits == 32 else "<d", literal.encoding.to_bytes(literal.bits // 8, "little")
        )
    elif literal.bit_length() > 64:
        raise Malformed("an integer that stands for a floating-point number has more than 64 bits")
    else:
        value = float(literal)
    layout = {16: "<e", 32: "<f", 64: "<d"}.get(bits)
    if layout is None:
        raise Malformed(f"a floating-point literal cannot have {bits} bits")
    try:
        return int.from_bytes(struct.pack(layout, value), "little")
    except OverflowError:
        return int.from_bytes(struct.pack(layout, value * float("inf")), "little")


def is_identifier(token: str) -> bool:
    return token[:1].isalpha() or token[:1] in ("_", "$") or (token[:1] == "%" and len(token) > 1)


class Tokens:
    """A cursor. Past the last token it reads empty strings."""

    def __init__(self, text: str) -> None:
        self._tokens = [token for token in _TOKEN.findall(text) if token]
        self._position = 0

    def peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else ""

    def take(self) -> str:
        token = self.peek()
        self._position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self._position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise Malformed(f"expected {token or 'the end'!r}, found {self.peek() or 'the end'!r}")

    def identifier(self) -> str:
        if not is_identifier(self.peek()):
            raise Malformed(f"expected a name, found {self.peek() or 'the end'!r}")
        return self.take()

    def count(self) -> int:
        """One whole number, with no operators."""
        return _whole(number(self.take()))

    def integer(self) -> int:
        return _whole(self.constant())

    def added_offset(self) -> int:
        """The `+8` of `table+8`, or 0."""
        return self.integer() if self.peek() in ("+", "-") else 0

    def constant(self) -> int | Real:
        value = self._binary(0)
        if not self.accept("?"):
            return value
        then = self.constant()
        self.expect(":")
        otherwise = self.constant()
        return then if _whole(value) else otherwise

    def _binary(self, lowest: int) -> int | Real:
        value = self._unary()
        while self.peek() in _BINARY and _BINARY[self.peek()][0] >= lowest:
            level, apply = _BINARY[self.take()]
            value = int(apply(_whole(value), _whole(self._binary(level + 1))))
            value = value if abs(value) < 1 << 64 else value % (1 << 64)
        return value

    def _unary(self) -> int | Real:
        token = self.take()
        if token == "(" and self.peek() in (".s64", ".u64"):
            signed = self.take() == ".s64"
            self.expect(")")
            wrapped = _whole(self._unary()) % (1 << 64)
            return wrapped - (1 << 64) if signed and wrapped >= 1 << 63 else wrapped
        if token == "(":
            value = self.constant()
            self.expect(")")
            return value
        if token == "+":
            return self._unary()
        if token == "-":
            value = self._unary()
            if isinstance(value, Real):
                sign_bit = 1 << (value.bits - 1)
                return Real(value.encoding ^ sign_bit, value.bits)
            return -value
        if token in ("~", "!"):
            whole = _whole(self._unary())
            return ~whole if token == "~" else int(not whole)
        return 32 if token == "WARP_SZ" else number(token)


def _whole(value: int | Real) -> int:
    if isinstance(value, Real):
        raise Malformed("expected a whole number, found a floating-point one")
    return value
