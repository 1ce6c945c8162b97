"""The fixed patterns in which data moves between lanes."""

from __future__ import annotations

from vgpu.amdgpu.decoder import Dpp
from vgpu.errors import Unsupported

ROW = 16


def source_lane(dpp: Dpp, lane: int, wave_size: int, is_rdna: bool) -> int | None:
    """The lane from which a lane reads, if there is one."""
    control, row, column = dpp.control, lane & -ROW, lane % ROW
    family, amount = control & ~15, control & 15
    if dpp.of_eight:
        return (lane & -8) | ((control >> (3 * (lane % 8))) & 7)
    if control < 0x100:
        return (lane & -4) | ((control >> (2 * (lane % 4))) & 3)
    if family in (0x100, 0x110):  # row_shl, row_shr
        column += amount if family == 0x100 else -amount
        return row + column if 0 <= column < ROW else None
    if family == 0x120:  # row_ror
        return row + (column - amount) % ROW
    if control in (0x140, 0x141):  # row_mirror, row_half_mirror
        return lane ^ (15 if control == 0x140 else 7)
    if family == 0x150:  # row_share, row_newbcast
        return row + amount
    if family == 0x160 and is_rdna:  # row_xmask
        return lane ^ amount
    across_rows = {
        0x130: lane + 1,  # wave_shl
        0x134: (lane + 1) % wave_size,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: (lane - 1) % wave_size,  # wave_ror
        0x142: row - 1,  # row_bcast:15
        0x143: 31 if lane >= 32 else -1,  # row_bcast:31
    }
    if is_rdna or control not in across_rows:
        raise Unsupported(f"the DPP control {control:#x}")
    return across_rows[control] if 0 <= across_rows[control] < wave_size else None


def is_enabled(dpp: Dpp, lane: int) -> int:
    return (dpp.rows >> (lane // ROW)) & (dpp.banks >> (lane % ROW // 4)) & 1


def swizzled_lane(pattern: int, lane: int) -> int:
    """For ds_swizzle_b32."""
    group, inside = lane & -32, lane % 32
    if pattern >= 0xE000:  # FFT
        mask = pattern & 31
        return group | (int(f"{inside:05b}"[::-1], 2) >> mask.bit_count()) | (inside & mask)
    if pattern >= 0xC000:  # rotation
        mask, amount = pattern & 31, (pattern >> 5) & 31
        moved = inside + (-amount if pattern & 0x400 else amount)
        return group | (inside & mask) | (moved & ~mask & 31)
    if pattern & 0x8000:
        return (lane & -4) | ((pattern >> (2 * (lane % 4))) & 3)
    return group | (((inside & pattern) | ((pattern >> 5) & 31)) ^ ((pattern >> 10) & 31))
