"""Parses an expression. pycparser reads C, so `a::b` becomes one name on the way."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from pycparser import c_ast, c_parser

from vgpu.debugger.messages import DebuggerError

_SCOPE = "$$"
_NAME = re.compile(r"(?<![\w$.>'])[A-Za-z_][\w$]*|(?<=[^-]>)[A-Za-z_][\w$]*")
_CAST = re.compile(r"\(\s*(?:const\s+)?([A-Za-z_][\w$]*)\s*(?:\*[\s*]*\)|\)\s*[\w$(])")
_ADDRESS_SPACE = re.compile(r"@(?:generic|global)\b")  # cuda-gdb's, in a cast
_C_TYPES = frozenset({"char", "short", "int", "long", "float", "double", "signed", "unsigned", "void", "const"})
REPEAT = "$repeat"  # the function that `a@n` is read as


def written(name: str) -> str:
    return name.replace(_SCOPE, "::").removeprefix("::")


def parse(text: str, is_type: Callable[[str], bool]) -> Any:
    code = _in_c(text)
    return _parse(code, frozenset(name for name in set(_NAME.findall(code)) - _C_TYPES if is_type(written(name))), text)


def check(text: str) -> None:
    """Before any kernel has said which names are types, those are the ones that look like a cast."""
    types = {written(name) for name in _CAST.findall(_in_c(text))}
    parse(text, types.__contains__)


def _in_c(text: str) -> str:
    code = _ADDRESS_SPACE.sub("", text).replace("::", _SCOPE)
    first, at, count = code.rpartition("@")
    return f"{REPEAT}({first}, {count})" if at and "'" not in count else code


@functools.lru_cache(maxsize=256)
def _parse(code: str, types: frozenset[str], text: str) -> Any:
    declarations = "".join(f"typedef int {name};" for name in types)
    try:
        if not re.search(r"[;{}#]", re.sub(r"'.'", "", code)):
            return _expression_of(c_parser.CParser().parse(f"{declarations} void f() {{ return {code}; }}"))
    except (c_parser.ParseError, RecursionError):
        pass
    raise DebuggerError(f"A syntax error in the expression `{text}`.")


def _expression_of(unit: Any) -> Any:
    statement = unit.ext[-1].body.block_items[0]
    if not isinstance(statement, c_ast.Return) or statement.expr is None:
        raise DebuggerError("An expression is needed.")
    return statement.expr
