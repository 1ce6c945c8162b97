"""Finds the piece of a pool's allocation that holds an address. `device/memory/pieces.py` makes the tables.

A table is a count and then columns of that length, in order of address. A table of pieces has their starts and sizes. A
launch's table is of arenas, and also has the address of each one's table of pieces, and whether it serves graphs.
An arena with no table may be used freely.
"""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import below, stack_array
from vgpu.native.types import U64, Ptr
from vgpu.runtime.regions import find_region
from vgpu.runtime.state import Grid, Region, Site, Worker

_START, _SIZE, _PIECES, _SERVES_GRAPHS = range(4)


@native
def _cell(table: Ptr[U64], column: int, row: int) -> int:
    return table[1 + column * table[0] + row]


@native
def _row_at_or_below(table: Ptr[U64], address: int) -> int:
    """-1 if there is none."""
    low, high = 0, table[0]
    while low < high:
        middle = low + high >> 1
        if below(address, _cell(table, _START, middle)):
            high = middle
        else:
            low = middle + 1
    return low - 1


@native
def _arena_at(arenas: Ptr[U64], address: int) -> int:
    row = _row_at_or_below(arenas, address) if arenas else -1
    return row if row >= 0 and below(address - _cell(arenas, _START, row), _cell(arenas, _SIZE, row)) else -1


@native
def _find_piece(grid: Grid, address: int, found: Region) -> bool:
    """Says whether the launch must keep to pieces there. If so, `found` becomes the one at or below the address."""
    arenas, row = grid.pieces, _arena_at(grid.pieces, address)
    if row >= 0 and _cell(arenas, _SERVES_GRAPHS, row):
        arenas, row = grid.captured_pieces, _arena_at(grid.captured_pieces, address)
    if row < 0 or not _cell(arenas, _PIECES, row):
        return False
    pieces = Ptr[U64](_cell(arenas, _PIECES, row))
    row = _row_at_or_below(pieces, address)
    found.size = 0
    if row >= 0:
        found.start, found.size = _cell(pieces, _START, row), _cell(pieces, _SIZE, row)
    return True


@native
def find_global(worker: Worker, address: int, found: Region) -> None:
    """Copies out the allocation, or the piece of one, in which an address should lie."""
    find_region(worker.table, address, found)
    if worker.grid.pieces and below(address - found.start, found.size):
        _find_piece(worker.grid, address, found)


@native
def pointer_of(worker: Worker, site: Site) -> int:
    """The kernel's argument from which a site's addresses are made, or 0 if that is not known."""
    return Ptr[U64](worker.parameters + site.pointer - 1)[0] if site.pointer else 0


@native
def leaves_its_piece(worker: Worker, site: Site, address: int) -> bool:
    """Pieces lie side by side, so only its pointer shows that an access has strayed from one to the next."""
    if not site.pointer or not worker.grid.pieces:
        return False
    pointer, own = pointer_of(worker, site), stack_array(Region, 1)[0]
    is_in_piece = _find_piece(worker.grid, pointer, own) and below(pointer - own.start, own.size)
    return is_in_piece and not below(address - own.start, own.size)
