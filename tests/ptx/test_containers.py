import struct

import lz4.block
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from vgpu.binaries import elf
from vgpu.errors import InvalidCode, VgpuError
from vgpu.ptx import choice, cubin, fatbin

PACKERS = {0: bytes, 0x2000: lambda data: lz4.block.compress(data, store_size=False), 0x8000: zstandard.compress}


def ptx(target):
    return f".version 8.0\n.target sm_{target}\n.address_size 64\n"


def entry(target, flags=0):
    text = ptx(target).encode() + b"\0"
    packed = PACKERS[flags](text)
    padded = packed + bytes(-len(packed) % 8)
    architecture = int(str(target).rstrip("af"))
    fields = (fatbin.PTX, 64, len(padded), len(packed) if flags else 0, architecture, flags, len(text))
    return struct.pack("<H2xIQI8xI8xQ8xQ", *fields) + padded


def container(*entries):
    return fatbin.HEADER.pack(fatbin.MAGIC, 1, 16, sum(map(len, entries))) + b"".join(entries)


def chosen(data, capability):
    return choice.choose(list(fatbin.entries(data)), choice.Request(capability)).texts[0]


@pytest.mark.parametrize("flags", PACKERS)
def test_each_compression(flags):
    assert chosen(container(entry(80, flags)), 90) == ptx(80)


@pytest.mark.parametrize(
    ("capability", "target"), [(75, 75), (89, 80), (90, "90a"), (100, "100f"), (103, "100f"), (120, 80)]
)
def test_the_newest_ptx_that_the_gpu_can_run_is_chosen(capability, target):
    assert chosen(container(*map(entry, (75, "100f", 80, "90a"))), capability) == ptx(target)


def test_every_truncation_is_refused():
    whole = container(entry(75, 0x8000), entry(80))
    for size in range(len(whole)):
        with pytest.raises(InvalidCode, match="cut short"):
            chosen(whole[:size], 90)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(list(PACKERS)), st.dictionaries(st.integers(0, 127), st.integers(0, 255), max_size=4))
def test_damage_gives_text_or_one_of_our_errors(flags, changes):
    data = bytearray(container(entry(80, flags), entry(75)))
    for index, value in changes.items():
        data[index] = value
    try:
        assert isinstance(chosen(bytes(data), 90), str)
    except VgpuError as error:
        assert str(error)


def test_damaged_cubin_is_refused():
    with pytest.raises(InvalidCode):
        cubin.usage(elf.MAGIC + b"\xff" * 100)
