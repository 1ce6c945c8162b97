"""Fast paths for a single cell: one lane's access of any kind, and a plain read that several lanes share."""

from __future__ import annotations

from vgpu.checks.runtime.fast_paths.obvious import AUTHOR, is_ordered
from vgpu.checks.runtime.records import is_strong, is_write, queue_of
from vgpu.checks.runtime.state import FIRST, LAST, WRITE
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import below, rarely
from vgpu.native.types import I64, Ptr


@inlined
def try_one_cell(cell: Ptr[I64], stride: int, record: int, horizon: int, *, writes: int) -> bool:
    """Says whether it recorded the access."""
    write, first = cell[WRITE * stride], cell[FIRST * stride]
    is_plain = horizon and not is_strong(record) and not queue_of(record)
    if rarely(write >= horizon and not (is_plain and is_ordered(write, record, horizon))):
        return False
    replaces_first = first < horizon or _is_own_read(first, record)
    if not writes:
        cell[(FIRST if replaces_first else LAST) * stride] = record
        return True
    if rarely(not replaces_first or cell[LAST * stride] >= horizon):
        return False
    cell[WRITE * stride], cell[FIRST * stride] = record, 0
    if is_strong(record):
        cell[LAST * stride] = 0  # `idioms.py` would take an old read for one of this flag's new value
    return True


@inlined
def _is_own_read(earlier: int, record: int) -> bool:
    return not (earlier ^ record) & AUTHOR and not queue_of(earlier) and not is_write(earlier)


@inlined
def try_broadcast(cell: Ptr[I64], stride: int, lowest: int, highest: int, horizon: int, latest_write: int) -> bool:
    """Neighbouring lanes read one cell. The records are the lowest lane's and the highest's, which may be one."""
    if latest_write >= horizon and cell[WRITE * stride] >= horizon:
        is_readers_own = lowest == highest and is_ordered(cell[WRITE * stride], lowest, horizon)
        if not is_readers_own:
            return False
    first = cell[FIRST * stride]
    by_one_of_them = below((first & AUTHOR) - (lowest & AUTHOR), highest - lowest + 1)
    if first < horizon or by_one_of_them:
        cell[FIRST * stride] = lowest
        if lowest == highest:
            return True
    cell[LAST * stride] = highest
    return True
