"""Parses the body of one function."""

from __future__ import annotations

import re

from vgpu.errors import InvalidCode
from vgpu.ptx.declarations import parse_header, parse_variables
from vgpu.ptx.index import Routine
from vgpu.ptx.syntax import Address, Body, Group, Label, Name, Operand, Scope, Statement
from vgpu.ptx.tokens import COMMENT, IDENTIFIER, UNREADABLE, Malformed, Tokens, is_identifier

_REST = rf"(?:[^;/]++|{COMMENT}|/)*+"
# One item of a body. The group that matches says which kind it is.
_ITEM = re.compile(
    rf"""(?:\s+|{COMMENT})*+(?P<item>
      \.loc\s(?P<place>[^\n/]*)
    | (?P<label>{IDENTIFIER})\s*:(?!:)(?:\s*(?P<labelled>\.(?:callprototype|calltargets|branchtargets)\b{_REST});)?
    | (?:@\s*(?P<guard>!?\s*{IDENTIFIER})\s+)?(?P<opcode>[a-z]\w*+(?:\s*\.[\w:]++)*+)(?P<operands>{_REST});
    | (?P<brace>[{{}}])
    | \.pragma\s+"used_bytes_mask\s+(?P<used>0x[0-9a-fA-F]+|[1-9]\d*)"\s*;
    | \.pragma\s[^;]*; | ;
    | (?P<declaration>\.{_REST});
    | (?P<stray>\S[^\n]*)
    | $)""",
    re.VERBOSE,
)
_PLACE = re.compile(r"\s*(\d+)\s+(\d+)\s+(\d+)(?:.*\binlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
_NESTED = re.compile(r"[{(/]|\[[^\]]*,")  # operands that cannot just be split at their commas
# What compilers write nearly all the time, and the tokenizer need not see.
_PLAIN = re.compile(r"\s*(?:(%[\w$]+)|(-?[1-9]\d*)|\[(%[\w$]+)(?:\+(-?[1-9]\d*))?\])\s*")

Places = tuple[tuple[str, int], ...]


def parse_body(routine: Routine) -> Body:
    return _BodyParser(routine).parse()


class _BodyParser:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._scope = Scope(None)
        self._body = Body([], [self._scope])
        self._operands: dict[str, Operand] = {}
        self._places: Places = ()
        self._used_bytes = 0  # for the next statement
        self._places_at: dict[tuple[str, ...], Places] = {}  # by file, line and column, as last seen
        for side in routine.header.prototype:
            for declaration in side:
                self._scope.declare(declaration)
        self._open_scope()

    def parse(self) -> Body:
        routine, text = self._routine, self._routine.unit.text
        position, line = routine.start, routine.unit.line_at(routine.start)
        try:
            for match in _ITEM.finditer(text, routine.start, routine.end):
                start = match.start("item")
                line += text.count("\n", position, start)
                position = start
                if match["opcode"]:
                    self._statement(match, line)
                elif match["place"]:
                    self._move_to(match["place"])
                else:
                    self._structure(match)
        except UNREADABLE as error:
            raise InvalidCode(f"invalid PTX at line {line}, in {routine.name}: {error}") from None
        return self._body

    def _statement(self, match: re.Match[str], line: int) -> None:
        opcode, text, guard_text = match.group("opcode", "operands", "guard")
        operands: tuple[Operand, ...]
        if _NESTED.search(text):
            tokens = Tokens(text)
            operands = _operand_list(tokens, "")
        else:
            operands = tuple(map(self._simple_operand, text.split(","))) if text.strip() else ()
        guard = Name(guard_text.lstrip("! \t"), sign="!" * guard_text.startswith("!")) if guard_text else None
        opcode = "".join(opcode.split())
        self._body.items.append(Statement(opcode, operands, guard, self._scope, line, self._places, self._used_bytes))
        self._used_bytes = 0

    def _simple_operand(self, text: str) -> Operand:
        operand = self._operands.get(text)
        if operand is None:
            operand = self._operands[text] = _lone_operand(text)
        return operand

    def _move_to(self, text: str) -> None:
        match = _PLACE.match(text)
        if match is None:
            raise Malformed("a .loc needs a file, a line and a column")
        here, caller = match.group(1, 2, 3), match.group(4, 5, 6)
        outer = (self._places_at.get(caller) or self._place(caller)) if caller[0] else ()
        self._places_at[here] = places = self._place(here) + outer
        self._places = places or self._places  # line 0 marks code that the compiler moved

    def _place(self, numbers: tuple[str, ...]) -> Places:
        file, line = self._routine.unit.files.get(int(numbers[0])), int(numbers[1])
        return ((file, line),) if file and line else ()

    def _open_scope(self) -> None:
        self._scope = Scope(self._scope)
        self._body.scopes.append(self._scope)

    def _structure(self, match: re.Match[str]) -> None:
        scope, label = self._scope, match["label"]
        if match["labelled"]:
            kind, *names = re.findall(r"\.?[\w$%]+", match["labelled"])
            if kind == ".callprototype":
                scope.prototypes[label] = parse_header(match["labelled"]).prototype
            else:
                scope.target_lists[label] = tuple(names)
        elif label:
            if label in scope.labels:
                raise Malformed(f"the label {label} is defined twice")
            scope.labels.add(label)
            self._body.items.append(Label(label, scope))
        elif match["brace"] == "{":
            self._open_scope()
        elif match["brace"]:
            self._scope = scope.parent or scope
        elif match["declaration"]:
            for declaration, _ in parse_variables(match["declaration"]):
                scope.declare(declaration)
        elif match["used"]:
            self._used_bytes = int(match["used"], 0)
        elif match["stray"]:
            raise Malformed(f"cannot read {match['stray'][:60]!r}")


def _lone_operand(text: str) -> Operand:
    if plain := _PLAIN.fullmatch(text):
        register, number, base, offset = plain.groups()
        if base:
            return Address(Name(base), int(offset or 0))
        return Name(register) if register else int(number)
    tokens = Tokens(text)
    operand = _operand(tokens)
    tokens.expect("")
    return operand


def _operand_list(tokens: Tokens, closing: str) -> tuple[Operand, ...]:
    items = []
    while tokens.peek() != closing:
        items.append(_operand(tokens))
        if not tokens.accept(","):
            break
    tokens.expect(closing)
    return tuple(items)


def _starts_name(token: str) -> bool:
    return is_identifier(token) and token != "WARP_SZ"


def _operand(tokens: Tokens) -> Operand:
    first, second = tokens.peek(), tokens.peek(1)
    operand: Operand
    if tokens.accept("["):
        return _address(tokens)
    if tokens.accept("{"):
        operand = Group("{", _operand_list(tokens, "}"))
    elif first == "(" and (second == ")" or _starts_name(second) or tokens.peek(2) == ","):
        tokens.take()
        return Group("(", _operand_list(tokens, ")"))
    elif _starts_name(first) or (first in ("!", "-") and _starts_name(second)):
        operand = _name(tokens)
    else:
        return tokens.constant()
    return Group("|", (operand, _name(tokens))) if tokens.accept("|") else operand


def _name(tokens: Tokens) -> Name:
    sign = tokens.take() if tokens.peek() in ("!", "-") else ""
    text = tokens.identifier()
    selector = tokens.take()[1:] if tokens.peek().startswith(".") else ""
    element = 0
    if tokens.accept("["):
        element = tokens.integer()
        tokens.expect("]")
    return Name(text, selector=selector, sign=sign, offset=tokens.added_offset(), element=element)


def _address(tokens: Tokens) -> Address:
    base = _name(tokens) if _starts_name(tokens.peek()) else None
    offset = base.offset if base else tokens.integer()
    tokens.accept(",")
    return Address(base and base._replace(offset=0), offset, _operand_list(tokens, "]"))
