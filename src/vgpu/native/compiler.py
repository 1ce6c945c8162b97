"""Compiles a native function, and all that it calls, to one LLVM module."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Callable
from typing import NamedTuple

from vgpu.native import bounds, intrinsics
from vgpu.native.calls import WITH_EXTENTS, Calls
from vgpu.native.functions import Mark, NativeFunction, llvm_writers, marks_of, signature
from vgpu.native.types import WORD, Pointer
from vgpu.native.values import TRUTH, UNKNOWN
from vgpu.native.writing import Typed, llvm_type

_ATTRIBUTES = {Mark.COLD: "cold noinline", Mark.INLINED: "alwaysinline"}


class Module(NamedTuple):
    text: str
    linked: tuple[NativeFunction, ...]  # the functions that it calls and does not define
    optimize: str  # as `Jit.compile` takes it


def compile_module(root: NativeFunction, check_bounds: bool = False) -> Module:
    if write := llvm_writers.get(root.python()):
        return Module(*write(root.symbol, **dict(root.constants)), optimize="")
    wanted, linked = [root], []

    def require(function: NativeFunction) -> None:
        if all(function.symbol != each.symbol for each in wanted):
            wanted.append(function)

    texts = [intrinsics.DECLARATIONS + (bounds.DEFINITIONS if check_bounds else "")]
    for function in wanted:
        if function is not root and Mark.APART in marks_of(function.python()):
            texts.append(f"declare {_head(function)} nounwind")
            linked.append(function)
        else:
            texts.append(_Function(function, require, check_bounds).define(exported=function is root))
    return Module("\n".join(texts), tuple(linked), "vector" if Mark.VECTORIZED in marks_of(root.python()) else "scalar")


def _takes_extents(function: NativeFunction) -> bool:
    return WITH_EXTENTS in dict(function.constants)


def _head(function: NativeFunction) -> str:
    """Its result, name and parameters."""
    parameters, result = signature(function.python())
    listed = [f"{llvm_type(kind)} %{name}.in" for name, kind in parameters.items()]
    if _takes_extents(function):
        pointers = [name for name, kind in parameters.items() if isinstance(kind, Pointer)]
        listed += [f"{bounds.EXTENT} %{name}.in.extent" for name in pointers]
        if isinstance(result, Pointer):
            listed.append("ptr %return.extent")
    return f'{llvm_type(result)} @"{function.symbol}"({", ".join(listed)})'


class _Function(Calls):
    def __init__(self, function: NativeFunction, require: Callable[[NativeFunction], None], checked: bool) -> None:
        super().__init__(function, require, checked)
        self._function = function
        self._parameters, self._result = signature(self.python)
        self._loops: list[tuple[str, str]] = []  # where continue and break go

    def _definition(self) -> ast.FunctionDef:
        code = self.python.__code__
        lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
        body = next(index for index, line in enumerate(lines) if line.startswith("def ")) + 1
        end = next((index for index in range(body, len(lines)) if lines[index][0] not in " \n)"), len(lines))
        definition = ast.parse("".join(lines[:end])).body[0]
        assert isinstance(definition, ast.FunctionDef)
        return definition

    def define(self, exported: bool) -> str:
        for name, kind in self._parameters.items():
            extent = f"%{name}.in.extent" if _takes_extents(self._function) and isinstance(kind, Pointer) else ""
            self._assign_to(ast.Name(name), Typed(f"%{name}.in", kind, extent))
        self._statements(self._definition().body)
        self.lines.append("ret void" if self._result is None else "unreachable")
        linkage = "" if exported else "internal "
        attributes = " ".join(text for mark, text in _ATTRIBUTES.items() if mark in marks_of(self.python))
        head = f"define {linkage}{_head(self._function)} nounwind {attributes} {{\nstart:"
        return "\n".join([*self.globals, head, *self.allocations, *self.lines, "}"])

    def _statements(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            method = getattr(self, f"_{type(statement).__name__.lower()}", None)
            if method is None:
                raise self.error(statement, "not supported in native code")
            method(statement)

    def _goto(self, label: str, then_start: str | None = None) -> None:
        self.lines.append(f"br label %{label}")
        self.start(then_start or self.fresh("b"))

    def _assign_to(self, target: ast.expr, value: Typed) -> None:
        if isinstance(target, ast.Name) and target.id not in self.variables:
            self.declare(target.id, WORD if value.kind == TRUTH else value.kind)
        self.store(self.place(target), value, target)
        if self.bounds and isinstance(target, ast.Name) and isinstance(value.kind, Pointer):
            self.bounds.save(self.bounds.slot(target.id), value)

    def _assign(self, node: ast.Assign) -> None:
        first = node.targets[0]
        if isinstance(first, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = list(zip(first.elts, [self.value(each) for each in node.value.elts], strict=True))
        else:
            shared = self.value(node.value)
            pairs = [(target, shared) for target in node.targets]
        for target, value in pairs:
            self._assign_to(target, value)

    def _augassign(self, node: ast.AugAssign) -> None:
        place = self.place(node.target)
        self.store(place, self.arithmetic(node.op, self.load(place), self.value(node.value), node), node)

    def _expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.value(node.value)

    def _return(self, node: ast.Return) -> None:
        if (node.value is None) != (self._result is None):
            raise self.error(node, "this does not match the function's result")
        text = ""
        if node.value and self._result:
            value = self.convert(self.value(node.value), self._result, node)
            if self.bounds and _takes_extents(self._function) and isinstance(value.kind, Pointer):
                self.bounds.save("%return.extent", value)
            text = value.text
        self.lines.append(f"ret {llvm_type(self._result)} {text}")
        self.start(self.fresh("b"))

    def _if(self, node: ast.If) -> None:
        if (constant := self.constant(node.test)) is not UNKNOWN:
            self._statements(node.body if constant else node.orelse)
            return
        no, done = self.fresh("b"), self.fresh("b")
        self._unless(self.typed(node.test, TRUTH), no)
        self._statements(node.body)
        self._goto(done, no)
        self._statements(node.orelse)
        self._goto(done, done)

    def _unless(self, truth: str, label: str) -> None:
        yes = self.fresh("b")
        self.lines.append(f"br i1 {truth}, label %{yes}, label %{label}")
        self.start(yes)

    def _loop(self, node: ast.While | ast.For, begin: Callable[[str], None]) -> None:
        """`begin` starts each iteration, or leaves for the label that it is given."""
        if node.orelse:
            raise self.error(node, "a loop has no else in native code")
        top, done = self.fresh("b"), self.fresh("b")
        self._goto(top, top)
        begin(done)
        self._loops.append((top, done))
        self._statements(node.body)
        self._loops.pop()
        self._goto(top, done)

    def _while(self, node: ast.While) -> None:
        self._loop(node, lambda done: self._unless(self.typed(node.test, TRUTH), done))

    def _for(self, node: ast.For) -> None:
        call = node.iter
        name = call.func.id if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) else ""
        if not isinstance(call, ast.Call) or name not in ("range", "lanes"):
            raise self.error(call, "native code loops over range() or lanes()")
        limits = [self.typed(arg, WORD) for arg in call.args]
        if name == "range" and len(limits) == 1:
            limits.insert(0, "0")
        step = limits[2] if len(limits) == 3 else "1"
        cursor = ast.Name(self.fresh("cursor."))
        self._assign_to(cursor, Typed(limits[0], WORD))

        def begin(done: str) -> None:
            now = self.load(self.place(cursor))
            if name == "lanes":
                self._unless(self.convert(now, TRUTH, node).text, done)
                following = f"and i64 {now.text}, {self.emit(f'sub i64 {now.text}, 1', WORD).text}"
                now = self.emit(f"call i64 @llvm.cttz.i64(i64 {now.text}, i1 true)", WORD)
            else:
                below, above = (self.compute(f"icmp {each} i64 {now.text}, {limits[1]}") for each in ("slt", "sgt"))
                goes_down = self.compute(f"icmp slt i64 {step}, 0")
                self._unless(self.compute(f"select i1 {goes_down}, i1 {above}, i1 {below}"), done)
                following = f"add nsw i64 {now.text}, {step}"
            self._assign_to(cursor, self.emit(following, WORD))
            self._assign_to(node.target, now)

        self._loop(node, begin)

    def _continue(self, node: ast.Continue) -> None:
        self._goto(self._loops[-1][0])

    def _break(self, node: ast.Break) -> None:
        self._goto(self._loops[-1][1])
