"""Damaged and oversized input ends in a message, never in a traceback, a hang or a full memory."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from fuzzing import targets
from fuzzing.mutations import mutated_bytes, mutated_text

from vgpu.amdgpu.code_object import Section
from vgpu.amdgpu.image import Image
from vgpu.errors import InvalidCode
from vgpu.ptx.module import PtxModule
from vgpu.ptx.tokens import Malformed, encode_real

HERE = Path(__file__).parent
ACCEPTED = {"nested scopes", "a huge shift", "many registers", "a deep chain of calls", "calls that double"}


def test_the_seed_itself_compiles():
    module = PtxModule([targets.PTX.decode()])
    targets.compile_module(module)
    assert module.signature("kernel").parameter_bytes == 16


@pytest.mark.parametrize(("name", "count"), [("ptx", 200), ("container", 1000), ("code_object", 100)])
def test_damage_raises_only_errors_meant_for_users(name, count):
    seeds, mutate = targets.seeds(name), mutated_text if name == "ptx" else mutated_bytes
    accepted = [targets.TARGETS[name](mutate(seeds[seed % len(seeds)], seed)) for seed in range(count)]
    assert set(accepted) == {True, False}


def test_integers_too_large_for_a_real_overflow_or_are_refused():
    assert encode_real(1 << 20, 16) == 0x7C00
    assert encode_real(-(1 << 20), 16) == 0xFC00
    with pytest.raises(Malformed, match="more than 64 bits"):
        encode_real(10**50, 32)


def test_sections_far_apart_are_refused():
    sections = [Section(".data", address, 4, bytes(4), True) for address in (0, 1 << 50)]
    with pytest.raises(InvalidCode, match="512 MiB"):
        Image(SimpleNamespace(sections=sections, pointers={})).variables()


def test_nonsense_arguments_give_statuses():
    # In a process of its own: the calls start threads and reserve addresses.
    script = (
        "import random; from fuzzing.calls import replay\nfor n in range(60): replay(random.Random(n).randbytes(600))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=HERE.parent, capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_giants_are_dealt_with_under_caps_on_memory_and_time():
    result = subprocess.run([sys.executable, "-m", "fuzzing.giants"], cwd=HERE.parent, capture_output=True, text=True)
    outcomes = dict(line.split(": ") for line in result.stdout.splitlines())
    assert result.returncode == 0, result.stdout + result.stderr
    assert outcomes == {name: "accepted" if name in ACCEPTED else "refused" for name in outcomes.keys() | ACCEPTED}
