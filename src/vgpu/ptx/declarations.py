"""Parses variable declarations, their initialisers, and the headers of functions."""

from __future__ import annotations

import contextlib
import math
import re
from typing import NamedTuple

from vgpu.ir.module import Relocation
from vgpu.ptx.syntax import OPAQUE_TYPES, TYPE_BITS, Declaration, Prototype, Real
from vgpu.ptx.tokens import Malformed, Tokens, encode_real, is_identifier

SPACES = frozenset({"reg", "param", "local", "shared", "const", "global"})
# In bytes. Each is far above what any card takes.
_LARGEST = {"reg": 1 << 16, "param": 1 << 17, "local": 1 << 24, "shared": 1 << 24, "const": 1 << 30, "global": 1 << 40}
_LARGEST_INITIALISER = 1 << 29
LINKAGES = frozenset({"visible", "extern", "weak", "common"})
_NUMBER_LIST = re.compile(r"\s*\{([0-9, \t\r\n]*)\}\s*")
# The directives of a function's header, with the most numbers that each takes. Any other might change its launches.
_DIRECTIVES = {
    **dict.fromkeys(("maxntid", "reqntid", "reqnctapercluster"), 3),
    **dict.fromkeys(("maxnreg", "minnctapersm", "maxnctapersm", "maxclusterrank", "local_maxnreg"), 1),
    **dict.fromkeys(("abi_preserve", "abi_preserve_control", "minperctamemory"), 1),
    **dict.fromkeys(("noreturn", "explicitcluster", "blocksareclusters"), 0),
}
_EXCLUSIVE = (("maxntid", "reqntid"), ("maxclusterrank", "reqnctapercluster"))


class Header(NamedTuple):
    name: str
    is_kernel: bool
    linkage: str
    prototype: Prototype
    directives: dict[str, tuple[int, ...]]  # maxntid, reqntid, noreturn ...


class Initialiser(NamedTuple):
    data: bytes
    relocations: tuple[Relocation, ...]


def _attributes(tokens: Tokens) -> set[str]:
    """The tokens inside `.attribute( ... )`."""
    tokens.expect("(")
    inside, depth = set(), 1
    while depth:
        token = tokens.take()
        if not token:
            raise Malformed(".attribute has no closing bracket")
        depth += (token == "(") - (token == ")")
        inside.add(token)
    return inside


def _qualifiers(tokens: Tokens) -> Declaration:
    """Everything before the name."""
    space = type = linkage = ""
    lanes, alignment, managed, pointer = 1, 0, False, False
    while tokens.peek().startswith("."):
        word = tokens.take()[1:]
        if word == "align":
            stated = tokens.count()
            if stated.bit_count() != 1:
                raise Malformed(f"an alignment of {stated} is no power of two")
            alignment = alignment if pointer else stated  # after .ptr it describes what is pointed at
        elif word in SPACES:
            space = space or word
        elif word in TYPE_BITS or word in OPAQUE_TYPES:
            type = word
        elif word in LINKAGES:
            linkage = word
        elif word in ("v2", "v4", "v8"):
            lanes = int(word[1])
        elif word == "attribute":
            managed = ".managed" in _attributes(tokens)
        elif word == "ptr":
            pointer = True
        else:
            raise Malformed(f"unknown directive .{word}")
    if not space or not type:
        raise Malformed(f"expected a state space and a type before {tokens.peek() or 'the end'!r}")
    model = Declaration("", space, type, lanes, linkage=linkage, managed=managed)
    return model._replace(alignment=max(alignment, model.element_size))


def _declarator(tokens: Tokens, model: Declaration) -> tuple[Declaration, list[int]]:
    name, numbered, shape = tokens.identifier(), 0, []
    if tokens.accept("<"):
        numbered = tokens.count()
        tokens.expect(">")
    while tokens.accept("["):
        shape.append(0 if tokens.peek() == "]" else tokens.integer())
        tokens.expect("]")
    declaration = model._replace(name=name, numbered=numbered, elements=math.prod(shape))
    largest = _LARGEST[model.space]
    if min(shape, default=0) < 0 or max(declaration.size, model.alignment) > largest:
        raise Malformed(f"{name} must have from 0 to {largest} bytes")
    return declaration, shape


def _plain_numbers(values: str) -> list[int]:
    """Of a flat list in decimal, or else none. Tables of bytes run to megabytes, which is too slow as tokens."""
    if listed := _NUMBER_LIST.fullmatch(values):
        import json

        with contextlib.suppress(ValueError):  # such as a leading zero, which means octal
            return json.loads(f"[{listed[1]}]")
    return []


def _packed(numbers: list[int], size: int) -> bytes:
    if size == 1 and max(numbers) < 256:
        return bytes(numbers)
    return b"".join((each % (1 << 8 * size)).to_bytes(size, "little") for each in numbers)


def parse_variables(text: str) -> list[tuple[Declaration, Initialiser | None]]:
    """One statement, without its semicolon."""
    head, _, values = text.partition("=")
    plain_bytes = _plain_numbers(values) if "8 " in head else []
    tokens = Tokens(head if plain_bytes else text)
    model = _qualifiers(tokens)
    found: list[tuple[Declaration, Initialiser | None]] = []
    while True:
        declaration, shape = _declarator(tokens, model)
        initialiser = None
        if plain_bytes and not tokens.peek():
            initialiser = Initialiser(_packed(plain_bytes, declaration.element_size), ())
        elif tokens.accept("="):
            initialiser = _InitialiserReader(tokens, declaration).read(shape)
        if initialiser:
            elements = declaration.elements or -(-len(initialiser.data) // declaration.element_size)
            declaration = declaration._replace(elements=elements)
            if len(initialiser.data) > declaration.size:
                raise Malformed(f"{declaration.name} has more initial values than elements")
        found.append((declaration, initialiser))
        if not tokens.accept(","):
            tokens.expect("")
            return found


class _InitialiserReader:
    def __init__(self, tokens: Tokens, declaration: Declaration) -> None:
        self._tokens = tokens
        self._declaration = declaration
        self._size = declaration.element_size // declaration.lanes
        self._data = bytearray()
        self._relocations: list[Relocation] = []

    def read(self, shape: list[int]) -> Initialiser:
        if self._declaration.type in OPAQUE_TYPES:
            raise Malformed(f"an initialised .{self._declaration.type} is not supported")
        self._item([*shape, self._declaration.lanes])
        return Initialiser(bytes(self._data), tuple(self._relocations))

    def _item(self, shape: list[int]) -> None:
        if not self._tokens.accept("{"):
            self._scalar()
            return
        row = math.prod(shape[1:]) * self._size
        while self._tokens.peek() != "}":
            nested, start = self._tokens.peek() == "{", len(self._data)
            self._item(shape[1:])
            if nested and start + row > _LARGEST_INITIALISER:
                raise Malformed(f"{self._declaration.name} has over {_LARGEST_INITIALISER} bytes of initial values")
            if nested:
                self._data += bytes(max(start + row - len(self._data), 0))
            if not self._tokens.accept(","):
                break
        self._tokens.expect("}")

    def _scalar(self) -> None:
        tokens, value = self._tokens, 0
        if tokens.peek(1) == "(" and tokens.peek()[:1].isdigit():
            value = self._masked_byte()
        elif is_identifier(tokens.peek()) and tokens.peek() != "WARP_SZ":
            if self._size != 8:
                raise Malformed(f"an address does not fit the elements of {self._declaration.name}")
            self._relocations.append(self._address())
        else:
            literal = tokens.constant()
            floating = isinstance(literal, Real) or self._declaration.type in ("f32", "f64")
            value = literal if isinstance(literal, int) and not floating else encode_real(literal, self._size * 8)
        self._data += (value % (1 << 8 * self._size)).to_bytes(self._size, "little")

    def _masked_byte(self) -> int:
        """`0xff00(x)` is one byte of x. A packed structure spells an address as eight of these, lowest first."""
        tokens, value = self._tokens, 0
        byte = (tokens.count().bit_length() - 1) // 8
        tokens.expect("(")
        if not is_identifier(tokens.peek()):
            value = tokens.integer() >> 8 * byte & 0xFF
        elif byte == 0:
            self._relocations.append(self._address())
        elif [self._address()._replace(offset=len(self._data) - byte)] != self._relocations[-1:]:
            raise Malformed("the bytes of an address must stand together, lowest first")
        tokens.expect(")")
        return value

    def _address(self) -> Relocation:
        tokens = self._tokens
        wrapped = tokens.peek(1) == "(" and tokens.accept("generic") and tokens.accept("(")
        symbol = tokens.identifier()
        if wrapped:
            tokens.expect(")")
        return Relocation(len(self._data), symbol, tokens.added_offset())


def _parameter_list(tokens: Tokens) -> tuple[Declaration, ...]:
    found = []
    if tokens.accept("("):
        while tokens.peek() != ")":
            found.append(_declarator(tokens, _qualifiers(tokens))[0])
            if not tokens.accept(","):
                break
        tokens.expect(")")
    return tuple(found)


def parse_header(text: str) -> Header:
    """Of an .entry, a .func or a .callprototype, up to its body or semicolon."""
    tokens = Tokens(text)
    linkage = tokens.take()[1:] if tokens.peek()[1:] in LINKAGES else ""
    is_kernel = tokens.take() == ".entry"
    if tokens.accept(".attribute"):
        _attributes(tokens)
    results = _parameter_list(tokens)
    name = tokens.identifier()
    prototype = Prototype(results, _parameter_list(tokens))
    directives: dict[str, tuple[int, ...]] = {}
    while tokens.peek():
        directive, numbers = tokens.take(), []
        if directive == ".pragma":
            while tokens.take() not in (";", ""):
                pass
            continue
        if directive == ".language":  # the source's, as numbers or names
            while tokens.take() and tokens.accept(","):
                pass
            continue
        if not directive.startswith("."):
            raise Malformed(f"unexpected {directive!r} after the parameters of {name}")
        while tokens.peek()[:1].isdigit():
            numbers.append(tokens.count())
            tokens.accept(",")
        directives[directive[1:]] = tuple(numbers)
    _check_directives(name, directives)
    return Header(name, is_kernel, linkage, prototype, directives)


def _check_directives(name: str, directives: dict[str, tuple[int, ...]]) -> None:
    for directive, numbers in directives.items():
        if directive not in _DIRECTIVES:
            raise Malformed(f"{name} has the unknown directive .{directive}")
        most = _DIRECTIVES[directive]
        if not min(most, 1) <= len(numbers) <= most or (directive.endswith("ntid") and 0 in numbers):
            raise Malformed(f"the directive .{directive} of {name} cannot have the numbers {list(numbers)}")
    for first, second in _EXCLUSIVE:
        if first in directives and second in directives:
            raise Malformed(f"{name} cannot have both .{first} and .{second}")
    if "blocksareclusters" in directives and not {"reqntid", "reqnctapercluster"} <= directives.keys():
        raise Malformed(f".blocksareclusters needs .reqntid and .reqnctapercluster, which {name} lacks")
