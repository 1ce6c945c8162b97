"""A kernel as the cache stores it: everything that is needed to run it, short of machine code."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.ir.module import BlockOrder, Sharing, Source
from vgpu.ir.notes import Notes


class Program(NamedTuple):
    code: dict[str, int]  # the scalar fields of a `Code`
    points: bytes
    sites: bytes
    patterns: bytes
    live: bytes
    symbols: tuple[str, ...]
    block_order: BlockOrder
    sharing: Sharing | None
    length: int  # in instructions
    # The first tier: instructions that each start with the number of their handler.
    threaded: bytes
    handlers: tuple[str, ...]
    handler_words: bytes  # where those numbers are
    entries: tuple[int, ...]  # for each point, where it goes on in `threaded`, or -1
    # Pickled again, since most runs need none of them.
    handler_recipes: bytes
    routines: bytes
    details: bytes


class Details(NamedTuple):
    sources: list[tuple[Source | None, str]]
    notes: Notes  # what instrumentation left in `Kernel.notes`
