"""Fatbins whose entries are compressed together.

nvcc 13.5 made the file from `__global__ void k(int* p) { *p = 1; }`, with `-fatbin --concat -lineinfo` and the targets
that the first test names.
"""

import contextlib
from pathlib import Path

from vgpu.errors import InvalidCode
from vgpu.ptx import cubin, fatbin

WHOLE = (Path(__file__).parent / "programs/concatenated.fatbin").read_bytes()


def test_each_entry_is_found_and_holds_only_its_own_code():
    entries = list(fatbin.entries(WHOLE))
    texts = [entry.unpacked() for entry in entries if entry.kind == fatbin.PTX]
    assert [text.split(b".target ")[1].split()[0] for text in texts] == [b"sm_80", b"sm_90a", b"sm_100f"]
    assert [text.count(b".entry") for text in texts] == [1, 1, 1]
    cubins = [entry.unpacked() for entry in entries if entry.kind == fatbin.CUBIN]
    assert [(cubin.architecture(each), list(cubin.usage(each))) for each in cubins] == [
        (80, ["_Z1kPi"]),
        (90, ["_Z1kPi"]),
    ]
    assert [entry.architecture for entry in entries] == [80, 90, 100, 80, 90]


def test_damage_to_the_list_is_refused_or_loses_no_entry():
    for index in range(80, 400):
        with contextlib.suppress(InvalidCode):
            assert len(list(fatbin.entries(WHOLE[:index] + b"\xff" + WHOLE[index + 1 :]))) == 5
