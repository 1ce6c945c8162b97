import struct

import pytest

from vgpu.device.services.printf import format_packed

STRINGS = {64: b"text \xff"}


@pytest.mark.parametrize(
    ("template", "layout", "values", "expected"),
    [
        (b"%d %lld %u", "iqi", (-1, -(2**40), -1), b"-1 -1099511627776 4294967295"),
        (b"%zu %o %#llx", "QiQ", (2**33, 8, 2**64 - 1), b"8589934592 10 0xffffffffffffffff"),
        (b"%c%+.2e %G %a", "iddd", (65, 12345.678, 1e-10, 0.75), b"A+1.23e+04 1E-10 0x1.8p-1"),
        (b"[%*d] [%.*f] [%hhd]", "iiidi", (-5, 42, 2, 3.14159, 300), b"[42   ] [3.14] [44]"),
        (b"%8s|%s|%p", "QQQ", (64, 0, 0), b"  text \xff|(null)|(nil)"),
        (b"100%% %n %", "", (), b"100% %n %"),
    ],
)
def test_values_are_taken_at_their_alignment_and_formatted_as_c_does(template, layout, values, expected):
    data = struct.pack(layout, *values)
    assert format_packed(template, lambda at, size: data[at : at + size], STRINGS.get) == (expected, len(values))
