"""Compiles calls: of native functions, intrinsics, types and a few of Python's own."""

from __future__ import annotations

import ast
import builtins
from typing import get_origin

from vgpu.native import bounds, intrinsics, vectors
from vgpu.native.functions import Function, Mark, NativeFunction, marks_of, signature
from vgpu.native.operators import Operators
from vgpu.native.types import (
    DOUBLE,
    WORD,
    Kind,
    Pointer,
    Ptr,
    Struct,
    Vector,
    element_bytes,
    parse,
)
from vgpu.native.values import NOTHING, TRUTH
from vgpu.native.writing import Typed, llvm_type

_EXTREMES: dict[object, tuple[str, str]] = {min: ("smin", "minnum"), max: ("smax", "maxnum"), abs: ("abs", "fabs")}
WITH_EXTENTS = "with_extents"  # a constant of the variant of a function that takes and gives its pointers' extents


class Calls(Operators):
    def _call(self, node: ast.Call) -> Typed:
        if isinstance(node.func, ast.Name):
            callee = self.scope.get(node.func.id, getattr(builtins, node.func.id, None))
        else:
            callee = self.constant(node.func)
        if get_origin(callee) is Ptr or (isinstance(callee, type) and issubclass(callee, Struct)):
            return self._point_at(parse(callee), node)
        if isinstance(vector := getattr(callee, "vector", None), Vector):
            return self._convert_lanes(self.value(node.args[0]), vector, node)
        if callee is vectors.where:
            return self._where(node)
        if callee is intrinsics.stack_array:
            return self._stack_array(node)
        if callee in (min, max, abs, int, float):
            return self._builtin(callee, node)
        if callable(callee) and (intrinsic := intrinsics.intrinsic_of(callee)):
            return self._call_intrinsic(callee, intrinsic, node)
        if callable(callee) and Mark.NATIVE in marks_of(callee):
            return self._call_native(callee, node)
        raise self.error(node, "only native functions and intrinsics can be called")

    def _point_at(self, kind: Kind, node: ast.Call) -> Typed:
        address = self.convert(self.value(node.args[0]), WORD, node)
        if isinstance(kind, type):
            self.check(address, str(kind.sizeof()), node)
        pointer = self.compute(f"inttoptr i64 {address.text} to ptr")
        return Typed(pointer, kind, address.extent if isinstance(kind, Pointer) else "")

    def _stack_array(self, node: ast.Call) -> Typed:
        element, length = parse(self.constant(node.args[0])), self.constant(node.args[1])
        if not isinstance(length, int):
            raise self.error(node, "the length must be a constant")
        array, size = Typed(self.fresh(), Pointer(element)), element_bytes(element) * length
        self.allocations.append(f"{array.text} = alloca [{size} x i8], align 64")
        return self.bounds.limit(array, str(size)) if self.bounds else array

    def _convert_lanes(self, value: Typed, kind: Vector, node: ast.AST) -> Typed:
        if not isinstance(value.kind, Vector) or value.kind == kind:
            return self.convert(value, kind, node)
        kinds = value.kind.lane.kind + kind.lane.kind
        code = {"sf": "sitofp", "fs": "fptosi"}.get(kinds, "fpext" if kind.lane.bits == 64 else "fptrunc")
        return self.emit(f"{code} {llvm_type(value.kind)} {value.text} to {llvm_type(kind)}", kind)

    def _where(self, node: ast.Call) -> Typed:
        condition, then, otherwise = (self.value(arg) for arg in node.args)
        truth = self.lanewise(("icmp ne", None), condition, Typed("0", WORD), node).text
        kind, type = otherwise.kind, llvm_type(otherwise.kind)
        choices = f"{type} {self.convert(then, kind, node).text}, {type} {otherwise.text}"
        return self.emit(f"select <{vectors.WIDTH} x i1> {truth}, {choices}", kind)

    def _builtin(self, callee: object, node: ast.Call) -> Typed:
        values = [self.value(arg) for arg in node.args]
        if len(values) != (2 if callee in (min, max) else 1):
            raise self.error(node, "in native code min and max take two numbers, and abs, int and float one")
        floating = any(value.kind == DOUBLE for value in values)
        if callee is int and floating:
            return self.emit(f"call i64 @llvm.fptosi.sat.i64.f64(double {values[0].text})", WORD)
        kind = DOUBLE if floating or callee is float else WORD
        args = ", ".join(f"{llvm_type(kind)} {self.convert(value, kind, node).text}" for value in values)
        if callee in (int, float):
            return Typed(args.split()[1], kind)
        of_integers, of_floats = _EXTREMES[callee]
        if floating:
            return self.emit(f"call double @llvm.{of_floats}.f64({args})", DOUBLE)
        return self.emit(f"call i64 @llvm.{of_integers}.i64({args}{', i1 false' if callee is abs else ''})", WORD)

    def _arguments(self, callee: Function, node: ast.Call) -> tuple[dict[str, Typed], dict[str, int | str]]:
        """The positional ones by name, and the constants."""
        parameters, constants = signature(callee).parameters, dict[str, int | str]()
        if len(node.args) != len(parameters):
            raise self.error(node, "pass every positional parameter")
        for keyword in node.keywords:
            constant = self.constant(keyword.value)
            if not isinstance(constant, int | str):
                raise self.error(node, "pass only constant whole numbers and strings by keyword")
            constants[str(keyword.arg)] = constant
        pairs = zip(node.args, parameters.items(), strict=True)
        return {name: self.convert(self.value(arg), kind, arg) for arg, (name, kind) in pairs}, constants

    def _call_intrinsic(self, callee: Function, intrinsic: intrinsics.Intrinsic, node: ast.Call) -> Typed:
        args, constants = self._arguments(callee, node)
        for address in intrinsic.ranges:
            self.check(args[address], args["size"].text, node)
        name, texts = self.fresh(), {each: arg.text for each, arg in args.items()}
        self.lines.append(intrinsic.llvm.format(r=name, **texts, **constants))
        return Typed(name, TRUTH if callee.__annotations__["return"] == "bool" else signature(callee).result or NOTHING)

    def _call_native(self, callee: Function, node: ast.Call) -> Typed:
        (args, constants), result = self._arguments(callee, node), signature(callee).result
        value = Typed(self.fresh(), result or NOTHING)
        operands = [f"{llvm_type(arg.kind)} {arg.text}" for arg in args.values()]
        result_slot = ""
        if self.bounds:
            extents = [bounds.operand(arg) for arg in args.values() if isinstance(arg.kind, Pointer)]
            if isinstance(result, Pointer):
                result_slot = self.bounds.slot(self.fresh("result."))
                extents.append(f"ptr {result_slot}")
            if extents:
                operands += extents
                constants[WITH_EXTENTS] = 1
        function = NativeFunction.of(callee, polls=False, orders=False, **constants)
        self.require(function)
        call = f'call {llvm_type(result)} @"{function.symbol}"({", ".join(operands)})'
        self.lines.append(call if result is None else f"{value.text} = {call}")
        return self.bounds.restore(result_slot, value) if self.bounds and result_slot else value
