"""Compiles arithmetic, comparisons and conditions, on numbers and on vectors."""

from __future__ import annotations

import ast

from vgpu.native import bounds, vectors
from vgpu.native.types import (
    DOUBLE,
    WORD,
    Kind,
    Pointer,
    Vector,
)
from vgpu.native.values import TRUTH, UNKNOWN, Values
from vgpu.native.writing import Typed, llvm_type

_INTEGER = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "sdiv", ast.Mod: "srem",
    ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl", ast.RShift: "ashr",
}  # fmt: skip
_FLOAT = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_RELATIONS = {
    ast.Eq: ("eq", "oeq"), ast.NotEq: ("ne", "une"), ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"), ast.Gt: ("sgt", "ogt"), ast.GtE: ("sge", "oge"),
}  # fmt: skip


class Operators(Values):
    def lanewise(self, codes: tuple[str | None, str | None], left: Typed, right: Typed, node: ast.AST) -> Typed:
        """The codes are for integers and for floats."""
        kind = left.kind if isinstance(left.kind, Vector) else right.kind
        assert isinstance(kind, Vector)
        code = codes[kind.lane.kind == "f"]
        if code is None:
            raise self.error(node, "no such operator on these vectors")
        a, b = self.convert(left, kind, node).text, self.convert(right, kind, node).text
        return self.emit(f"{code} {llvm_type(kind)} {a}, {b}", kind)

    def arithmetic(self, operator: ast.operator, left: Typed, right: Typed, node: ast.AST) -> Typed:
        if isinstance(left.kind, Vector) or isinstance(right.kind, Vector):
            return self.lanewise((_INTEGER.get(type(operator)), _FLOAT.get(type(operator))), left, right, node)
        floating = DOUBLE in (left.kind, right.kind) or isinstance(operator, ast.Div)
        kind, code = (DOUBLE, _FLOAT.get(type(operator))) if floating else (WORD, _INTEGER.get(type(operator)))
        if code is None:
            raise self.error(node, "no such operator in native code")
        a, b = self.convert(left, kind, node).text, self.convert(right, kind, node).text
        if code in ("shl", "ashr"):
            b = self.emit(f"and i64 {b}, 63", WORD).text
        # An address stays in its array when an offset is added to it or taken from it.
        extent = ""
        if code == "add" and not (left.extent and right.extent):
            extent = left.extent or right.extent
        elif code == "sub" and not right.extent:
            extent = left.extent
        return Typed(self.compute(f"{code} {llvm_type(kind)} {a}, {b}"), kind, extent)

    def _binop(self, node: ast.BinOp) -> Typed:
        return self.arithmetic(node.op, self.value(node.left), self.value(node.right), node)

    def _unaryop(self, node: ast.UnaryOp) -> Typed:
        if isinstance(node.op, ast.Not):
            return self.emit(f"xor i1 {self.typed(node.operand, TRUTH)}, true", TRUTH)
        operand = self.value(node.operand)
        if isinstance(node.op, ast.UAdd):
            return operand
        if operand.kind == DOUBLE and isinstance(node.op, ast.USub):
            return self.emit(f"fneg double {operand.text}", DOUBLE)
        operator = ast.BitXor() if isinstance(node.op, ast.Invert) else ast.Mult()
        return self.arithmetic(operator, operand, Typed("-1", WORD), node)

    def _compare(self, node: ast.Compare) -> Typed:
        operands = [self.value(each) for each in (node.left, *node.comparators)]
        if isinstance(operands[0].kind, Vector) and len(operands) == 2:
            integer, floating = _RELATIONS[type(node.ops[0])]
            truth = self.lanewise((f"icmp {integer}", f"fcmp {floating}"), operands[0], operands[1], node).text
            ints = vectors.Ints.vector
            return self.emit(f"sext <{ints.width} x i1> {truth} to {llvm_type(ints)}", ints)
        kind = DOUBLE if any(operand.kind == DOUBLE for operand in operands) else WORD
        texts = [self.convert(operand, kind, node).text for operand in operands]
        result = Typed("true", TRUTH)
        for relation, a, b in zip(node.ops, texts, texts[1:], strict=False):
            if type(relation) not in _RELATIONS:
                raise self.error(node, "no such comparison in native code")
            integer, floating = _RELATIONS[type(relation)]
            test = f"fcmp {floating} double" if kind == DOUBLE else f"icmp {integer} i64"
            result = self.emit(f"and i1 {result.text}, {self.emit(f'{test} {a}, {b}', TRUTH).text}", TRUTH)
        return result

    def _boolop(self, node: ast.BoolOp) -> Typed:
        done, inputs = self.fresh("b"), []
        for operand in node.values:
            truth, following = self.typed(operand, TRUTH), self.fresh("b")
            inputs.append(f"[{truth}, %{self.label}]")
            if operand is node.values[-1]:
                self.lines.append(f"br label %{done}")
            else:
                yes, no = (following, done) if isinstance(node.op, ast.And) else (done, following)
                self.lines.append(f"br i1 {truth}, label %{yes}, label %{no}")
                self.start(following)
        self.start(done)
        return self.emit(f"phi i1 {', '.join(inputs)}", TRUTH)

    def _ifexp(self, node: ast.IfExp) -> Typed:
        if (constant := self.constant(node.test)) is not UNKNOWN:
            return self.value(node.body if constant else node.orelse)
        yes, no, done = self.fresh("b"), self.fresh("b"), self.fresh("b")
        self.lines.append(f"br i1 {self.typed(node.test, TRUTH)}, label %{yes}, label %{no}")
        inputs, kinds, extents = [], list[Kind](), []
        for label, side in ((yes, node.body), (no, node.orelse)):
            self.start(label)
            value = self.value(side)
            kinds.append(WORD if value.kind == TRUTH else value.kind)
            inputs.append(f"[{self.convert(value, kinds[0], side).text}, %{self.label}]")
            extents.append(f"[{value.extent or bounds.UNLIMITED}, %{self.label}]")
            self.lines.append(f"br label %{done}")
        self.start(done)
        chosen = self.emit(f"phi {llvm_type(kinds[0])} {', '.join(inputs)}", kinds[0])
        if self.bounds and isinstance(chosen.kind, Pointer):
            return chosen._replace(extent=self.compute(f"phi {bounds.EXTENT} {', '.join(extents)}"))
        return chosen
