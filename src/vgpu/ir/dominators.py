"""A tree of dominators that is climbed in logarithmic time, since a long kernel's is as deep as the kernel is long."""

from __future__ import annotations

from typing import Self, TypeVar


class Dominated:
    """A vertex of the tree. Its index is higher than its dominator's."""

    __slots__ = ("_depth", "_shortcut", "dominator", "index")

    def __init__(self, index: int = -1) -> None:
        self.index = index
        self.dominator: Self | None = None
        self._shortcut: Self | None = None  # a dominator that may be much further up
        self._depth = 0

    def set_dominator(self, dominator: Self | None) -> None:
        """Once the dominator has its own. Two shortcuts of one length make the next, as in skew binary numbers."""
        self.dominator = self._shortcut = dominator
        self._depth = dominator._depth + 1 if dominator else 0
        if dominator and (near := dominator._shortcut) and (far := near._shortcut):
            is_pair = dominator._depth - near._depth == near._depth - far._depth
            self._shortcut = far if is_pair else dominator

    def first_dominator_from(self, index: int) -> Self:
        """The earliest that has at least this index, or else this vertex itself."""
        vertex = self
        while (above := vertex.dominator) and above.index >= index:
            shortcut = vertex._shortcut
            vertex = shortcut if shortcut and shortcut.index >= index else above
        return vertex

    def dominates(self, other: Self) -> bool:
        return other.first_dominator_from(self.index) is self


Vertex = TypeVar("Vertex", bound=Dominated)


def common_dominator(a: Vertex, b: Vertex) -> Vertex:
    while a is not b:
        if a.index < b.index:
            a, b = b, a
        above = a.first_dominator_from(b.index + 1).dominator
        assert above is not None
        a = above
    return a
