"""Sets of blocks, by index. Each block has one, so a bit for every block of the function would be quadratic."""

from __future__ import annotations

from collections.abc import Iterator

_PAGE = 8192  # indices; adding one walks the pages before it


class BlockSet:
    """It never changes. It is a list of pages of bits in rising order, whose later pages other sets share."""

    __slots__ = ("_bits", "_rest", "_start")

    def __init__(self, start: int = 0, bits: int = 0, rest: BlockSet | None = None) -> None:
        self._start = start
        self._bits = bits  # 0 only in the empty set, which ends each list
        self._rest: BlockSet = self if rest is None else rest

    def __bool__(self) -> bool:
        return self._bits != 0

    def __contains__(self, index: int) -> bool:
        page = self
        while page._bits and page._start + _PAGE <= index:
            page = page._rest
        return index >= page._start and bool((page._bits >> (index - page._start)) & 1)

    def __iter__(self) -> Iterator[int]:
        left = self
        while left:
            yield left.first()
            left = left.without_first()

    def first(self) -> int:
        return self._start + (self._bits & -self._bits).bit_length() - 1

    def without_first(self) -> BlockSet:
        bits = self._bits & (self._bits - 1)
        return BlockSet(self._start, bits, self._rest) if bits else self._rest

    def with_index(self, index: int) -> BlockSet:
        offset = index % _PAGE
        return self.union(BlockSet(index - offset, 1 << offset, NO_BLOCKS))

    def union(self, other: BlockSet) -> BlockSet:
        """This very set, if the other adds nothing to it."""
        if other is self or not other._bits:
            return self
        if not self._bits:
            return other
        if other._start < self._start:
            return BlockSet(other._start, other._bits, self.union(other._rest))
        if other._start == self._start:
            bits, rest = self._bits | other._bits, self._rest.union(other._rest)
        else:
            bits, rest = self._bits, self._rest.union(other)
        return self if bits == self._bits and rest is self._rest else BlockSet(self._start, bits, rest)


NO_BLOCKS = BlockSet()
