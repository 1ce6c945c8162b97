import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import output_of

from vgpu import profiles
from vgpu.characterize import identity, profile_text
from vgpu.errors import VgpuError
from vgpu.profiles import cuda_attributes, occupancy

H100_ANSWERS = Path(__file__).with_name("attributes.h100.txt").read_text()
PROMISED = """
    t4 quadro-rtx5000 rtx2080ti a10 a10g a30 a40 a100 a100-sxm4-40gb a100-80gb-pcie rtx-a5000 rtx-a6000 rtx3060 rtx3070
    rtx3080ti rtx3090 l4 l40 l40s rtx4080 rtx4090 rtx6000-ada h100 h100-pcie h100-nvl h200 h200-nvl gh200-480gb b200
    b300 gb10 gb200 rtx5090 rtx-pro-4500 rtx-pro-6000 rtx-pro-6000-max-q rtx-pro-6000-server thor v100 rtx5080
"""


def numbers(kind):
    return [tuple(map(int, line.split())) for line in re.findall(rf"^{kind}((?: -?\d+)+)", H100_ANSWERS, re.MULTILINE)]


def test_the_promised_cards_are_there():
    assert {f"nvidia/{name}" for name in PROMISED.split()} <= set(profiles.ids())


@pytest.mark.parametrize("gpu_id", [name for name in profiles.ids() if name.startswith("nvidia/")])
def test_every_card_is_complete_and_sourced(gpu_id):
    card = profiles.load(gpu_id)
    assert card.sources
    assert card.target == f"sm_{card.capability}"
    assert (card.evidence == "measured") == (gpu_id in ("nvidia/h100", "nvidia/h200"))
    assert (card.persisting_l2_bytes > 0) == (card.access_policy_window_bytes > 0) == (card.major >= 8)
    assert 100e9 < card.memory_bytes_per_second < 9e12
    assert set(cuda_attributes.by_number(card)) == set(range(1, 148))


def test_the_h100_gives_the_real_cards_answers():
    card = profiles.load("nvidia/h100")
    assert dict(numbers("attribute")).items() <= cuda_attributes.by_number(card).items()
    assert {number: value for number, value in numbers("limit") if number != 3} == cuda_attributes.default_limits(card)
    for threads, shared, blocks in numbers("occupancy"):
        assert occupancy.resident_blocks(card, threads, 8, shared) == blocks


@pytest.mark.parametrize(
    ("gpu", "threads", "registers", "shared", "blocks"),
    [
        ("h100", 256, 64, 0, 4),
        ("h100", 96, 72, 0, 9),  # 7 warps fit each quarter of the register file
        ("h100", 1024, 65, 0, 0),
        ("h100", 1025, 8, 0, 0),
        ("l4", 32, 8, 101376, 1),
        ("l4", 32, 8, 101377, 0),
        ("t4", 32, 8, 0, 16),
    ],
)
def test_occupancy(gpu, threads, registers, shared, blocks):
    assert occupancy.resident_blocks(profiles.load(gpu), threads, registers, shared) == blocks


@pytest.mark.parametrize("name", ["nvidia/rtx4090", "RTX4090", "NVIDIA/RTX-4090", " rtx 4090 "])
def test_spellings_of_a_name(name):
    assert profiles.load(name).id == "nvidia/rtx4090"


@pytest.mark.parametrize(("name", "meant"), [("nvidia/h10", "nvidia/h100"), ("GeForce RTX 4090", "nvidia/rtx4090")])
def test_an_unknown_gpu_suggests_the_nearest(name, meant):
    with pytest.raises(VgpuError, match=f"Did you mean '{meant}'.*list-gpus"):
        profiles.load(name)


def test_a_warm_load_imports_no_yaml():
    profiles.load("l4")
    code = (
        "import sys, vgpu.settings as s; s.profile_of(s.resolve({'gpu': 'l4'}).settings); print('yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "cache"))
    card = profiles.load("t4")
    (cached,) = (tmp_path / "cache/profiles").iterdir()
    cached.write_bytes(cached.read_bytes()[:100])
    assert profiles.load("t4") == card


def test_a_users_profile_extends_another_and_follows_edits():
    path = Path("mine.yaml")
    for count in (10, 120):
        path.write_text(f"extends: nvidia/h100\nname: Mine\nmultiprocessors: {count}\nboard:\n  fan: yes\n")
        card = profiles.load("mine.yaml")
        assert (card.name, card.multiprocessors, card.l2_bytes) == ("Mine", count, 52428800)
    assert (card.board.fan, card.board.power_limit_watts, card.evidence) == (True, 700, "reported")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs 'target'"),
        ("target: sm_88", r"bad.yaml:1: target: 'sm_88' is not one of"),
        ("target: sm_89", "lacks name"),
        ("extends: l4\nmultiprocesors: 3", "bad.yaml:2: unknown key 'multiprocesors'. Did you mean 'multiprocessors'"),
        ("extends: l4\nmultiprocessors: 0", "bad.yaml:2: multiprocessors: expected at least 1"),
        ("extends: l4\nl2_bytes: 9999999999", "expected at most"),
        ("extends: l4\nboard:\n  fans: no", "bad.yaml:3: unknown key 'fans'"),
        ("extends: l4\nattributes:\n  max_pich: 1", "Did you mean 'max_pitch'"),
        ("extends: l4\nblock_dimensions: [1, 2]", "three sizes"),
        ("extends: l4\nshared_per_block: 200000", "is above shared_per_block_optin"),
        ("extends: l4\nthreads_per_block: 1536", "at most 1024"),
        ("extends: bad.yaml", "in a circle"),
        ("version: 2\nextends: l4", "Upgrade vgpu"),
    ],
)
def test_a_bad_profile_names_its_fault(text, message):
    Path("bad.yaml").write_text(text)
    with pytest.raises(VgpuError, match=message):
        profiles.load("bad.yaml")


def test_info_json_is_itself_a_profile(command):
    Path("copy.json").write_text(command("info", "--gpu", "b200", "--json").out)
    assert profiles.load("copy.json")._replace(id="nvidia/b200") == profiles.load("b200")


def test_info_and_list(command):
    assert re.search(r"Memory +22.0 GiB.*ECC on", command("info", "--gpu", "l4").out)
    assert re.search(r"nvidia/t4 +Tesla T4 +sm_75 +40 ", command("list-gpus").out)
    assert {card["id"] for card in json.loads(command("list-gpus", "--json").out)} == set(profiles.ids())


def test_characterize_writes_what_differs_from_the_architecture():
    real = profiles.load("h100")
    attributes = {cuda_attributes.NAMES[number]: value for number, value in numbers("attribute")}
    attributes["kernel_exec_timeout"] = 1
    fields = {key: getattr(real, key) for key in ("name", "target", "evidence", "sources", "memory_bytes")}
    text = profile_text(fields | identity.fields_from(attributes) | {"board": real.board._asdict()})
    assert "warp_size" not in text
    Path("card.yaml").write_text(text)
    made = profiles.load("card.yaml")
    assert cuda_attributes.by_name(made) == cuda_attributes.by_name(real) | {"kernel_exec_timeout": 1}


def test_characterize_reads_back_a_simulated_card():
    """Through the driver API and NVML, as on a real one."""
    code = "from vgpu.characterize import *; print(profile_text(identity.measure(Card(0))))"
    Path("card.yaml").write_text(output_of("--gpu", "h200", sys.executable, "-c", code))
    made, real = profiles.load("card.yaml"), profiles.load("h200")
    assert (made.board, made.memory_bytes) == (real.board, real.memory_bytes)
    assert cuda_attributes.by_name(made) == cuda_attributes.by_name(real)


def test_characterize_refuses_a_simulated_card(command, monkeypatch):
    monkeypatch.setenv("VGPU_MACHINE", "/some/machine")
    assert "are simulated" in command("characterize").err
