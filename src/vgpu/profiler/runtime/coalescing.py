"""What one warp's addresses come to: lines, sectors and bank conflicts.

A line has 32 words, and L1 and shared memory have 32 banks, so one mask of words serves for both.
"""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, popcount, shift_right, stack_array, trailing_zeros
from vgpu.native.types import I64, Ptr
from vgpu.profiler.runtime.state import LINE_BYTES, LINE_SHIFT, WORD_BYTES, Touch

MOST_TOUCHES = 128  # 64 lanes, each across the end of a line
_ALL_WORDS = 0xFFFFFFFF
_COUNT_BITS = 8


@native
def words_between(first: int, last: int) -> int:
    """The words of a line that hold its bytes from `first` to `last`."""
    return (2 << (last >> 2)) - (1 << (first >> 2))


@native
def sectors_of(words: int) -> int:
    """One bit for each sector that has any of the words."""
    # A sector is a byte of the mask. Set the top bit of each byte that is not 0, then gather those four bits.
    any_word = (words | (words & 0x7F7F7F7F) + 0x7F7F7F7F) & 0x80808080
    return any_word * 0x00204081 >> 28 & 15


@native
def whole_sectors(words: int) -> int:
    return sectors_of(words ^ _ALL_WORDS) ^ 15


@native
def words_of(sectors: int) -> int:
    """The reverse: spreads the four bits over four bytes, and fills those."""
    return (sectors * 0x00204081 & 0x01010101) * 255


@native
def _hashed_bit(number: int) -> int:
    """One of 64 bits, for a set that can say "certainly new" at once."""
    return 1 << shift_right(number * -0x61C8864680B583EB, 58)


@native
def span(touches: Ptr[Touch], start: int, size: int) -> int:
    """Consecutive bytes."""
    count, last = 0, start + size - 1
    for line in range(start >> LINE_SHIFT, (last >> LINE_SHIFT) + 1):
        base = line << LINE_SHIFT
        touches[count].line = line
        touches[count].words = words_between(max(start - base, 0), min(last - base, LINE_BYTES - 1))
        count += 1
    return count


@native
def coalesce(touches: Ptr[Touch], addresses: Ptr[I64], mask: int, size: int) -> int:
    """Fills in one touch for each line that the lanes reach, and gives their number."""
    first, active = trailing_zeros(mask), popcount(mask)
    if shift_right(mask, first) == shift_right(-1, 64 - active):
        start, uneven, unequal = addresses[first], 0, 0
        for index in range(active):
            distance = addresses[first + index] - start
            uneven |= distance ^ index * size
            unequal |= distance
        if not uneven or not unequal:
            return span(touches, start, size if uneven else size * active)

    # A line is new if its bit in `seen` is clear, which spares most searches.
    count, at, seen = 0, 0, 0
    for lane in lanes(mask):
        address, left = addresses[lane], size
        while left:
            line, offset = address >> LINE_SHIFT, address & LINE_BYTES - 1
            piece = min(left, LINE_BYTES - offset)
            if not count or touches[at].line != line:
                bit = _hashed_bit(line)
                at = 0 if seen & bit else count
                while at < count and touches[at].line != line:
                    at += 1
                if at == count:
                    touches[at].line, touches[at].words = line, 0
                    count, seen = count + 1, seen | bit
            touches[at].words |= words_between(offset, offset + piece - 1)
            address, left = address + piece, left - piece
    return count


@native
def deepest_bank(touches: Ptr[Touch], count: int) -> int:
    """The most lines that need one bank. The 32 counts are added side by side, one binary digit in each plane."""
    if count == 1 or (count == 2 and not touches[0].words & touches[1].words):
        return 1
    planes = stack_array(I64, _COUNT_BITS)
    for digit in range(_COUNT_BITS):
        planes[digit] = 0
    for index in range(count):
        carry, digit = touches[index].words, 0
        while carry:
            planes[digit], carry = planes[digit] ^ carry, planes[digit] & carry
            digit += 1
    deepest, banks = 0, _ALL_WORDS
    for digit in range(_COUNT_BITS - 1, -1, -1):
        if banks & planes[digit]:
            deepest, banks = deepest | 1 << digit, banks & planes[digit]
    return deepest


@native
def distinct_bytes(touches: Ptr[Touch], count: int, asked: int) -> int:
    words = 0
    for index in range(count):
        words += popcount(touches[index].words)
    return min(words * WORD_BYTES, asked)


@native
def _pairs_agree(addresses: Ptr[I64], mask: int, distance: int) -> bool:
    for lane in lanes(mask):
        if mask >> (lane ^ distance) & 1 and addresses[lane] != addresses[lane ^ distance]:
            return False
    return True


@native
def phase_lanes(addresses: Ptr[I64], mask: int, size: int, is_load: int) -> int:
    """How many lanes shared memory serves together: 128 bytes' worth, or twice that if they load in equal pairs."""
    if size <= WORD_BYTES:
        return 32
    together = 16 if size <= 8 else 8
    if is_load and (_pairs_agree(addresses, mask, 1) or _pairs_agree(addresses, mask, 2)):
        return 2 * together
    return together


@native
def first_at_each_address(addresses: Ptr[I64], mask: int) -> int:
    """The lanes whose address no lower lane has."""
    chosen, seen = 0, 0
    for lane in lanes(mask):
        bit = _hashed_bit(addresses[lane])
        repeated = False
        if seen & bit:
            for other in lanes(chosen):
                if addresses[other] == addresses[lane]:
                    repeated = True
                    break
        if not repeated:
            chosen, seen = chosen | 1 << lane, seen | bit
    return chosen


@native
def busiest_bank(addresses: Ptr[I64], mask: int) -> int:
    """The most lanes in one bank, equal addresses included: atomics take turns."""
    counts, most = stack_array(I64, 32), 0
    for bank in range(32):
        counts[bank] = 0
    for lane in lanes(mask):
        bank = addresses[lane] >> 2 & 31
        counts[bank] += 1
        most = max(most, counts[bank])
    return most
