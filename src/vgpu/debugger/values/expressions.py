"""Evaluates C's expressions by C's rules. What depends on an unknown value is unknown."""

from __future__ import annotations

import ast
import operator
import re
from typing import Any

import numpy as np
from pycparser import c_ast

from vgpu.debugger.messages import DebuggerError
from vgpu.debugger.recording.history import Truths
from vgpu.debugger.symbols import types
from vgpu.debugger.symbols.types import BOOL, INT, LONG, ULONG, Form, Type, array_of, integer, pointer_to
from vgpu.debugger.values import syntax
from vgpu.debugger.values.values import Held, Scope, Stored, Value, held, member_named, part_of, pointed_at

_COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift}
_READ_ONLY = "The debugger only reads: it cannot change a variable or call a function."


def evaluate(text: str, scope: Scope) -> Value:
    evaluator = _Evaluator(scope)
    with np.errstate(all="ignore"):
        return evaluator.value(evaluator.parse(text))


def truth(text: str, scope: Scope) -> Held:
    return _Evaluator(scope).truth(evaluate(text, scope))


def may_hold(text: str, scope: Scope) -> Truths:
    """False only where it cannot, whatever the names mean that the scope lacks."""
    evaluator = _Evaluator(scope)

    def possible(node: Any) -> Truths:
        if isinstance(node, c_ast.BinaryOp) and node.op in ("&&", "||"):
            return (operator.and_ if node.op == "&&" else operator.or_)(possible(node.left), possible(node.right))
        try:
            result = evaluator.truth(evaluator.value(node))
        except DebuggerError:
            return np.array([True])
        return result.numbers.astype(bool) | ~result.is_known

    try:
        with np.errstate(all="ignore"):
            return possible(evaluator.parse(text))
    except DebuggerError:
        return np.array([True])


def _promoted(type: Type) -> Type:
    if type.form is Form.FLOAT:
        return types.DOUBLE if type.size == 8 else types.FLOAT
    return INT if type.size < 4 else integer(type.size, type.form is Form.SIGNED)


def _common(a: Type, b: Type) -> Type:
    return max(
        map(_promoted, (a, b)), key=lambda type: (type.form is Form.FLOAT, type.size, type.form is Form.UNSIGNED)
    )


def _literal(node: Any) -> Held:
    text = node.value
    if text.endswith("'"):
        return Held.of(types.CHAR, ord(ast.literal_eval(text[text.index("'") :])[0]))
    if node.type == "string":
        raise DebuggerError("An expression cannot hold a string.")
    if node.type.endswith(("float", "double")):
        digits = text[:-1] if text[-1] in "fFlL" else text
        number = float.fromhex(digits) if "x" in digits.lower() else float(digits)
        return Held.of(types.FLOAT if node.type == "float" else types.DOUBLE, number)
    digits, suffix = text.rstrip("uUlL"), text.lower()[len(text.rstrip("uUlL")) :]
    whole = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    for type in (INT, types.UINT, LONG, ULONG):
        is_signed = type.form is Form.SIGNED
        is_allowed = "u" not in suffix if is_signed else "u" in suffix or digits[0] == "0" or type is ULONG
        if is_allowed and whole < 1 << 8 * type.size - is_signed and (type.size == 8 or "l" not in suffix):
            return Held.of(type, np.uint64(whole))
    raise DebuggerError(f"The number {text} is too large.")


class _Evaluator:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def parse(self, text: str) -> Any:
        scope = self._scope
        return syntax.parse(text, lambda name: scope.type_named(name) is not None and scope.find(name) is None)

    def value(self, node: Any) -> Value:
        match node:
            case c_ast.Constant():
                return _literal(node)
            case c_ast.ID():
                if found := self._scope.find(syntax.written(node.name)):
                    return found
                raise DebuggerError(f'No symbol "{syntax.written(node.name)}" in current context.')
            case c_ast.StructRef():
                return self._member(self._object(node.name), node.field.name)
            case c_ast.ArrayRef():
                return self._element(self._object(node.name), self._operand(node.subscript))
            case c_ast.UnaryOp():
                return self._unary(node.op, node.expr)
            case c_ast.BinaryOp() if node.op in ("&&", "||"):
                return self._logical(node.op == "||", node.left, node.right)
            case c_ast.BinaryOp():
                return self._binary(node.op, self._operand(node.left), self._operand(node.right))
            case c_ast.TernaryOp():
                return self._choice(node)
            case c_ast.Cast():
                return self._cast(self._type(node.to_type), self._operand(node.expr))
            case c_ast.FuncCall() if getattr(node.name, "name", "") == syntax.REPEAT:
                return self._repeat(*node.args.exprs[:2])
            case c_ast.Assignment() | c_ast.FuncCall():
                raise DebuggerError(_READ_ONLY)
        raise DebuggerError("The debugger cannot evaluate this kind of expression.")

    def _object(self, node: Any) -> Value:
        return self._referred(self.value(node))

    def _referred(self, value: Value) -> Value:
        return pointed_at(held(value, self._scope)) if value.type.form is Form.REFERENCE else value

    def _operand(self, node: Any) -> Held:
        return self._scalar(self._object(node))

    def _scalar(self, value: Value) -> Held:
        """An array becomes a pointer, and any pointer a generic one."""
        if value.type.form is Form.ARRAY and isinstance(value, Stored):
            return Held.of(pointer_to(value.type.target()), value.addresses, value.is_known)
        if not value.type.is_scalar:
            raise DebuggerError(f"A value of type {value.type.name} is not a number.")
        number = held(value, self._scope)
        if number.type.window:
            return Held.of(number.type._replace(window=0), pointed_at(number).addresses, number.is_known)
        return number

    def truth(self, value: Value) -> Held:
        number = self._scalar(self._referred(value))
        return Held.of(BOOL, number.numbers, number.is_known)

    def _member(self, value: Value, name: str) -> Value:
        """As in gdb, `.` and `->` stand for each other."""
        if value.type.form is Form.POINTER:
            value = pointed_at(held(value, self._scope))
        if member := member_named(value, name, self._scope):
            return member
        raise DebuggerError(f"There is no member named {name} in {value.type.name}.")

    def _element(self, array: Value, index: Held) -> Value:
        if isinstance(array, Held) and array.type.form is Form.ARRAY and len(set(index.numbers.tolist())) == 1:
            at, element = int(index.numbers[0]), array.type.target()
            is_inside = index.is_known.all() and 0 <= at < array.type.length
            return part_of(array, element, at * element.size) if is_inside else Held.unknown(element)
        return self._target(self._binary("+", self._scalar(array), index))

    @staticmethod
    def _target(pointer: Held) -> Stored:
        if pointer.type.form is not Form.POINTER or pointer.type.target().form is Form.OPAQUE:
            raise DebuggerError(f"Cannot take the contents of a value of type {pointer.type.name}.")
        return pointed_at(pointer)

    def _unary(self, sign: str, node: Any) -> Value:
        if sign == "sizeof":
            return Held.of(
                ULONG, (self._type(node) if isinstance(node, c_ast.Typename) else self._object(node).type).size
            )
        if sign == "&":
            value = self._object(node)
            if not isinstance(value, Stored):
                raise DebuggerError("Cannot take the address of a value that is not in memory.")
            return Held.of(pointer_to(value.type), value.addresses, value.is_known)
        operand = self._operand(node)
        if sign == "*":
            return self._target(operand)
        if sign == "!":
            return Held.of(BOOL, operand.numbers == 0, operand.is_known)
        if sign not in ("+", "-", "~"):
            raise DebuggerError(_READ_ONLY)
        if sign == "~":
            return self._binary("^", operand, Held.of(INT, -1))
        type = _promoted(operand.type)
        numbers = operand.numbers.astype(type.numpy)
        return Held.of(type, -numbers if sign == "-" else numbers, operand.is_known)

    def _logical(self, deciding: bool, *nodes: Any) -> Held:
        """One side can decide, although the other is unknown."""
        a, b = (self.truth(self.value(node)) for node in nodes)
        decided = (a.is_known & (a.numbers == deciding)) | (b.is_known & (b.numbers == deciding))
        return Held.of(BOOL, decided == deciding, decided | (a.is_known & b.is_known))

    def _binary(self, sign: str, left: Held, right: Held) -> Held:
        if Form.POINTER in (left.type.form, right.type.form) and sign not in _COMPARISONS:
            return self._pointer_arithmetic(sign, left, right)
        type = _promoted(left.type) if sign in ("<<", ">>") else _common(left.type, right.type)
        a, b, known = left.numbers.astype(type.numpy), right.numbers.astype(type.numpy), left.is_known & right.is_known
        if sign in _COMPARISONS:
            return Held.of(BOOL, _COMPARISONS[sign](a, b), known)
        if sign in _ARITHMETIC:
            return Held.of(type, _ARITHMETIC[sign](a, b), known)
        if sign == "/" and type.form is Form.FLOAT:
            return Held.of(type, a / b, known)
        if Form.FLOAT in (left.type.form, right.type.form):
            raise DebuggerError(f"The operands of {sign} must be integers.")
        if sign in _BITWISE:
            return Held.of(type, _BITWISE[sign](a, b), known)
        remainder = np.fmod(a, b)
        return Held.of(type, remainder if sign == "%" else (a - remainder) // b, known & (b != 0))

    def _pointer_arithmetic(self, sign: str, left: Held, right: Held) -> Held:
        if sign == "+" and left.type.is_integer:
            left, right = right, left
        step, known = max(left.type.target().size, 1), left.is_known & right.is_known
        a, b = left.numbers.astype(np.int64), right.numbers.astype(np.int64)
        if sign in ("+", "-") and right.type.is_integer:
            return Held.of(left.type, _ARITHMETIC[sign](a, b * step), known)
        if sign == "-" and left.type.form is right.type.form:
            return Held.of(LONG, (a - b) // step, known)
        raise DebuggerError(f"A pointer cannot be an operand of this {sign}.")

    def _choice(self, node: Any) -> Held:
        test, a, b = self.truth(self.value(node.cond)), self._operand(node.iftrue), self._operand(node.iffalse)
        type = a.type if a.type.form is Form.POINTER else _common(a.type, b.type)
        numbers = np.where(test.numbers, a.numbers.astype(type.numpy), b.numbers.astype(type.numpy))
        return Held.of(type, numbers, test.is_known & np.where(test.numbers, a.is_known, b.is_known))

    @staticmethod
    def _cast(type: Type, value: Held) -> Held:
        if not type.is_scalar:
            raise DebuggerError(f"Cannot cast to {type.name}.")
        return Held.of(type, value.numbers, value.is_known)

    def _repeat(self, first: Any, count: Any) -> Value:
        value, length = self._object(first), self._operand(count)
        if not isinstance(value, Stored):
            raise DebuggerError("Only values in memory can be extended with '@'.")
        if not (length.type.is_integer and length.is_known.all() and length.numbers[0] > 0):
            raise DebuggerError("The count after '@' must be a positive integer.")
        return value._replace(type=array_of(value.type, int(length.numbers[0])))

    def _type(self, node: Any) -> Type:
        match node:
            case c_ast.Typename() | c_ast.TypeDecl():
                return self._type(node.type)
            case c_ast.PtrDecl():
                return pointer_to(self._type(node.type))
            case c_ast.ArrayDecl() if node.dim:
                return array_of(self._type(node.type), max(int(self._operand(node.dim).numbers[0]), 0))
            case c_ast.IdentifierType():
                return self._type_named(node.names)
            case c_ast.Struct() | c_ast.Union() | c_ast.Enum():
                return self._type_named([node.name])
        raise DebuggerError("The debugger cannot read this type.")

    def _type_named(self, words: list[str]) -> Type:
        plain = {"void": types.VOID, "float": types.FLOAT, "double": types.DOUBLE}
        sizes = {"char": 1, "short": 2, "long": 8, "int": 4, "signed": 4, "unsigned": 4}
        if words[-1] in plain:
            return plain[words[-1]]
        if size := next((size for word, size in sizes.items() if word in words), 0):
            return integer(size, "unsigned" not in words)
        if found := self._scope.type_named(syntax.written(words[0])):
            return found
        raise DebuggerError(f"No type named {syntax.written(words[0])}.")
