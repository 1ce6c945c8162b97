"""What tools leave with a kernel for their own use at run time."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")


class Notes:
    """One record of each type. They are pickled with the compiled kernel."""

    def __init__(self) -> None:
        self._records: list[object] = []

    def add(self, record: object) -> None:
        self._records.append(record)

    def get(self, kind: type[T]) -> T:
        for record in self._records:
            if isinstance(record, kind):
                return record
        raise KeyError(kind.__name__)
