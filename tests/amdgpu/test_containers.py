"""Offload bundles and code objects, whole and damaged."""

import contextlib
import random
import struct
import zlib

import pytest
from support.amd import KERNELS, NEWER, WAVE_SIZES, compiled

from vgpu.amdgpu.bundle import PLAIN, Bundle, bundles_in, reader_of
from vgpu.amdgpu.decoder import Decoder, Undecodable
from vgpu.amdgpu.isa import ALL, target_in
from vgpu.amdgpu.module import AmdModule
from vgpu.errors import InvalidCode, Unsupported, VgpuError


def plain_bundle(entries):
    names = [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in entries]
    offset, table = len(PLAIN) + 8 + sum(24 + len(name) for name in names), b""
    for name, data in zip(names, entries.values(), strict=True):
        table += struct.pack("<3Q", offset, len(data), len(name)) + name
        offset += len(data)
    return PLAIN + struct.pack("<Q", len(entries)) + table + b"".join(entries.values())


def test_a_compressed_bundle_lists_its_targets():
    assert sorted(Bundle(reader_of(KERNELS.read_bytes())).targets) == sorted(WAVE_SIZES.keys() - NEWER)


def test_the_exact_target_beats_a_generic_one_and_xnack_comes_last():
    entries = {"gfx11-generic": b"any", "gfx1100": b"own", "gfx90a:xnack+": b"on", "gfx90a:xnack-": b"off"}
    bundle = Bundle(reader_of(plain_bundle(entries)))
    assert [bundle.code_for(each) for each in ("gfx1100", "gfx1102", "gfx90a", "gfx942")] == [
        b"own",
        b"any",
        b"off",
        None,
    ]


def test_the_first_compressed_format_has_no_length():
    plain = plain_bundle({"gfx942": b"code"})
    packed = b"CCOB" + struct.pack("<HHIQ", 1, 0, len(plain), 0) + zlib.compress(plain)
    section = packed.ljust(4096, b"\0") + plain
    assert [bundle.code_for("gfx942") for bundle in bundles_in(section)] == [b"code", b"code"]


def test_a_bare_code_object_is_a_bundle_of_one():
    data = compiled("gfx1030").code.data
    assert Bundle(reader_of(data + b"more")).code_for("gfx1030") == data


def test_a_signature_holds_only_the_arguments_that_the_program_passes():
    signature = compiled("gfx942").signature("saxpy")
    assert signature.parameters == ((0, 8), (8, 8), (16, 4), (20, 4))
    assert (signature.parameter_bytes, signature.warp_size) == (24, 64)


def test_an_old_code_object_is_refused_by_its_version():
    data = bytearray(compiled("gfx90a").code.data)
    data[8] = 1
    with pytest.raises(Unsupported, match="version 3"):
        AmdModule(bytes(data))


@pytest.mark.parametrize("length", [0, 3, 20, 200])
def test_a_bundle_that_is_cut_short(length):
    with pytest.raises(InvalidCode):
        Bundle(reader_of(KERNELS.read_bytes()[:length]))


def test_damage_gives_an_error_of_ours_or_none():
    data, choices, refused = compiled("gfx90a").code.data, random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(data)
        for _ in range(20):
            damaged[choices.choice((choices.randrange(8000), -choices.randrange(1200)))] = choices.randrange(256)
        try:
            module = AmdModule(bytes(damaged))
            list(map(module.signature, module.kernel_names))
        except VgpuError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("isa", ALL, ids=lambda isa: isa.name)
def test_any_bytes_decode_or_are_named_undecodable(isa):
    decoder, sizes = Decoder(isa, random.Random(2).randbytes(20000)), set()
    for address in range(0, 20000, 4):
        with contextlib.suppress(Undecodable):
            sizes.add(decoder.decode(address).size)
    assert {4, 8} <= sizes <= {4, 8, 12, 16}


@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa-", "hipv4-amdgcn-amd-amdhsa", "amdgpu9.42-amd-amdhsa-unknown"])
def test_a_target_is_found_after_each_form_of_triple(triple):
    assert target_in(f"{triple}-gfx942:xnack-") == "gfx942:xnack-"
