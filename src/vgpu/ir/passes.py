"""An entry in a list of passes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

Subject = TypeVar("Subject")


class Pass(NamedTuple, Generic[Subject]):
    name: str  # in dumps, and in the file tests under tests/compiler/passes
    run: Callable[[Subject], None]
