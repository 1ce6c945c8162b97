"""Compiles constants, conversions, and the variables, fields and elements that hold values."""

from __future__ import annotations

import ast
import ctypes
import struct
import sys
from collections.abc import Callable

from vgpu.native import bounds, intrinsics
from vgpu.native.functions import NativeFunction, marks_of
from vgpu.native.types import (
    DOUBLE,
    WORD,
    Kind,
    Pointer,
    Scalar,
    Struct,
    Vector,
    element_bytes,
    field_bytes,
)
from vgpu.native.writing import Body, Typed, llvm_type

TRUTH = Scalar("u", 1, "?")
NOTHING = Scalar("u", 0, "")  # what a function with no result gives
UNKNOWN = object()


def _alignment(kind: Kind) -> int:
    return field_bytes(kind.lane if isinstance(kind, Vector) else kind)


def _is_compiled(named: object) -> bool:
    return bool(intrinsics.intrinsic_of(named) or marks_of(named)) or named is intrinsics.stack_array


class _AsFields(ast.NodeTransformer):
    """Rewrites the names in a `PointsAt`: a field becomes one of the variable `owner`, and a constant its value."""

    def __init__(self, struct: type[Struct], owner: str) -> None:
        self._struct = struct
        self._owner = owner

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._struct.field_names():
            return ast.Attribute(ast.Name(self._owner, ast.Load()), node.id, ast.Load())
        return ast.Constant(int(getattr(sys.modules[self._struct.__module__], node.id)))


class Values(Body):
    """A node of Python's syntax tree is compiled by the method of its name, here or in a subclass."""

    def __init__(self, function: NativeFunction, require: Callable[[NativeFunction], None], checked: bool) -> None:
        super().__init__()
        self.python = function.python()
        self.scope = {**self.python.__globals__, **(self.python.__kwdefaults__ or {}), **dict(function.constants)}
        self.require = require
        self.variables: dict[str, Typed] = {}
        self.bounds = bounds.Bounds(self, function.symbol) if checked else None

    def _line(self, node: ast.AST) -> int:
        return self.python.__code__.co_firstlineno + getattr(node, "lineno", 1) - 1

    def error(self, node: ast.AST, text: str) -> SyntaxError:
        return SyntaxError(f"{self.python.__code__.co_filename}:{self._line(node)}: {text}: {ast.unparse(node)}")

    def check(self, pointer: Typed, size: str, node: ast.AST) -> None:
        if self.bounds:
            file = self.python.__module__.replace(".", "/") + ".py"
            self.bounds.check(pointer, size, f"{self.python.__name__} ({file}:{self._line(node)}): {ast.unparse(node)}")

    def constant(self, node: ast.expr) -> object:
        """The Python value of an expression that names no variable and calls nothing native, else UNKNOWN."""
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and (part.id in self.variables or _is_compiled(self.scope.get(part.id))):
                return UNKNOWN
        try:
            return eval(compile(ast.Expression(node), "<constant>", "eval"), self.scope)
        except NameError as error:
            raise self.error(node, str(error)) from None

    def value(self, node: ast.expr) -> Typed:
        constant = self.constant(node)
        if isinstance(constant, int):
            return Typed(str(ctypes.c_int64(constant).value), WORD)  # wrapped to 64 bits
        if isinstance(constant, float):
            return Typed("0x" + struct.pack(">d", constant).hex(), DOUBLE)
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            raise self.error(node, "not supported in native code")
        return method(node)

    def convert(self, value: Typed, kind: Kind, node: ast.AST) -> Typed:
        if value.kind == kind:
            return value
        if isinstance(kind, Vector) and isinstance(value.kind, Scalar):
            return self._broadcast(value, kind, node)
        if kind == TRUTH and not isinstance(value.kind, Vector):
            test = "fcmp une" if value.kind == DOUBLE else "icmp ne"
            return self.emit(f"{test} {llvm_type(value.kind)} {value.text}, zeroinitializer", TRUTH)
        if value.kind == TRUTH:
            return self.convert(self.emit(f"zext i1 {value.text} to i64", WORD), kind, node)
        if (value.kind, kind) == (WORD, DOUBLE):
            return self.emit(f"sitofp i64 {value.text} to double", DOUBLE)
        raise self.error(node, f"expected {kind}, found {value.kind}")

    def typed(self, node: ast.expr, kind: Kind) -> str:
        return self.convert(self.value(node), kind, node).text

    def place(self, node: ast.expr) -> Typed:
        """The address of a variable, field or element, and the type stored there."""
        if isinstance(node, ast.Name) and node.id in self.variables:
            return self.variables[node.id]
        if isinstance(node, ast.Attribute):
            return self._field(self.value(node.value), node)
        if isinstance(node, ast.Subscript):
            pointer, kind = self._element(self.value(node.value), node.slice, node)
            self.check(pointer, str(element_bytes(kind)), node)
            return Typed(pointer.text, kind)
        raise self.error(node, "not a variable, field or element")

    def _field(self, owner: Typed, node: ast.Attribute) -> Typed:
        if not isinstance(owner.kind, type):
            raise self.error(node, "only a struct has fields")
        offset, kind = owner.kind.field(node.attr)
        return self.emit(f"getelementptr i8, ptr {owner.text}, i64 {offset}", kind)

    def _element(self, array: Typed, index: ast.expr, node: ast.AST) -> tuple[Typed, Kind]:
        """The array moved on to an element, and that element's type."""
        if not isinstance(array.kind, Pointer):
            raise self.error(node, "only a Ptr has elements")
        stride, number = element_bytes(array.kind.element), self.typed(index, WORD)
        address = self.compute(f"getelementptr [{stride} x i8], ptr {array.text}, i64 {number}")
        return array._replace(text=address), array.kind.element

    def _slice_of(self, array: Typed, part: ast.Slice, node: ast.AST) -> Typed:
        """The end costs nothing unless bounds are checked, and then the whole part must lie in the array."""
        if part.step:
            raise self.error(node, "a slice has no step in native code")
        sliced, _ = self._element(array, part.lower or ast.copy_location(ast.Constant(0), node), node)
        if not self.bounds or not part.upper:
            self.check(sliced, "0", node)
            return sliced
        end, _ = self._element(array, part.upper, node)
        addresses = [self.compute(f"ptrtoint ptr {each.text} to i64") for each in (end, sliced)]
        size = self.compute(f"sub i64 {', '.join(addresses)}")
        self.check(sliced, size, node)
        return self.bounds.limit(sliced, size)

    def _field_bytes_reached(self, owner: Typed, field: Pointer) -> str:
        """The size of the array that a field holds or points at."""
        if field.length:
            return str(field_bytes(field))
        assert isinstance(owner.kind, type)
        name = self.fresh("owner.")
        self.store(self.declare(name, owner.kind), owner, ast.Name(name))
        count = _AsFields(owner.kind, name).visit(ast.parse(field.points_at, mode="eval").body)
        return self.compute(
            f"mul i64 {self.typed(ast.fix_missing_locations(count), WORD)}, {element_bytes(field.element)}"
        )

    def declare(self, name: str, kind: Kind) -> Typed:
        self.variables[name] = Typed(f"%{name}.var", kind)
        self.allocations.append(f"%{name}.var = alloca {llvm_type(kind)}")
        return self.variables[name]

    def load(self, place: Typed) -> Typed:
        kind = place.kind
        if isinstance(kind, Pointer):
            return Typed(
                place.text if kind.length else self.compute(f"load ptr, ptr {place.text}, align 8"),
                Pointer(kind.element),
            )
        loaded = self.emit(f"load {llvm_type(kind)}, ptr {place.text}, align {_alignment(kind)}", kind)
        if not isinstance(kind, Scalar):
            return loaded
        wide = DOUBLE if kind.kind == "f" else WORD
        if kind.bits == 64:
            return Typed(loaded.text, wide)
        extend = {"u": "zext", "s": "sext", "f": "fpext"}[kind.kind]
        return self.emit(f"{extend} {llvm_type(kind)} {loaded.text} to {llvm_type(wide)}", wide)

    def store(self, place: Typed, value: Typed, node: ast.AST) -> None:
        kind = place.kind
        if isinstance(kind, Pointer):
            kind = kind._replace(points_at="")
        value = self._narrowed(value, kind, node) if isinstance(kind, Scalar) else self.convert(value, kind, node)
        self.lines.append(f"store {llvm_type(kind)} {value.text}, ptr {place.text}, align {_alignment(kind)}")

    def _narrowed(self, value: Typed, kind: Scalar, node: ast.AST) -> Typed:
        value = self.convert(value, DOUBLE if kind.kind == "f" else WORD, node)
        if kind.bits == 64:
            return value
        narrow = "fptrunc" if kind.kind == "f" else "trunc"
        return self.emit(f"{narrow} {llvm_type(value.kind)} {value.text} to {llvm_type(kind)}", kind)

    def _broadcast(self, value: Typed, kind: Vector, node: ast.AST) -> Typed:
        type, lane = llvm_type(kind), self._narrowed(value, kind.lane, node).text
        first = self.emit(f"insertelement {type} poison, {llvm_type(kind.lane)} {lane}, i64 0", kind).text
        return self.emit(f"shufflevector {type} {first}, {type} poison, <{kind.width} x i32> zeroinitializer", kind)

    def _name(self, node: ast.Name) -> Typed:
        value = self.load(self.place(node))
        if self.bounds and isinstance(value.kind, Pointer):
            return self.bounds.restore(self.bounds.slot(node.id), value)
        return value

    def _attribute(self, node: ast.Attribute) -> Typed:
        owner = self.value(node.value)
        if node.attr == "address":
            return Typed(self.compute(f"ptrtoint ptr {owner.text} to i64"), WORD, owner.extent)
        field = self._field(owner, node)
        value = self.load(field)
        if self.bounds and isinstance(field.kind, Pointer) and (field.kind.length or field.kind.points_at):
            return self.bounds.limit(value, self._field_bytes_reached(owner, field.kind))
        return value

    def _subscript(self, node: ast.Subscript) -> Typed:
        if isinstance(node.slice, ast.Slice):
            return self._slice_of(self.value(node.value), node.slice, node)
        place = self.place(node)
        return place if isinstance(place.kind, type) else self.load(place)
