"""Messages and findings name lines of the PTX, however long it is."""

import pytest

from vgpu.ptx.index import Unit


@pytest.mark.parametrize("size", [100, 1 << 16, 200_001])
def test_lines_are_counted_across_a_long_text(size):
    text = (".version 8.0\n.target sm_90\n" + "  \n\n \n" * size)[:size]
    unit = Unit(text)
    near_chunk_ends = (end + step for end in range(0, size + 1, 1 << 16) for step in (-1, 0, 1))
    for position in (size, *(each for each in near_chunk_ends if 0 <= each <= size)):
        assert unit.line_at(position) == text[:position].count("\n") + 1
