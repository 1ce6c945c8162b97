import json
import re
from pathlib import Path

import pytest

from vgpu import settings
from vgpu.errors import VgpuError
from vgpu.settings import Settings
from vgpu.settings.options import DEFAULT_KINDS, KINDS, RACE_KINDS

CLEAN = "gpu: nvidia/l4\ncount: 2\nrace: true\ncuda_version: 12.10\n"


def resolved(**flags):
    return settings.resolve(flags).settings


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch, command):
    Path("vgpu.yaml").write_text("gpu: t4\ncount: 2\nthreads: 3\n")
    monkeypatch.setenv("VGPU_GPU", "l4")
    monkeypatch.setenv("VGPU_DEVICE_COUNT", "4")
    shown = json.loads(command("config", "--json", "--gpu", "a100").out)["settings"]
    assert [tuple(shown[key].values()) for key in ("gpu", "count", "threads", "race")] == [
        ("nvidia/a100", "--gpu"),
        (4, "VGPU_DEVICE_COUNT"),
        (3, "vgpu.yaml:3"),
        (False, "default"),
    ]


def test_the_order_of_files(monkeypatch):
    Path("config/vgpu").mkdir(parents=True)
    for count, name in enumerate(("config/vgpu/vgpu.yaml", "pantheonsim.yaml", "vgpu.yaml", "named.yaml"), start=2):
        Path(name).write_text(f"count: {count}")
        if name == "named.yaml":
            monkeypatch.setenv("VGPU_CONFIG", name)
        assert resolved().count == count
    assert resolved(config="pantheonsim.yaml").count == 3


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace("\n", " \t\n").encode(),
        CLEAN.upper().encode(),
        b"# mine\n---\ngpu: 'L4'  # cheap\n\ncount: \"2\"\nRace: Yes\ncuda-version: 12.10\nthreads:\nversion: 1\n",
    ],
)
def test_files_as_people_save_them(data):
    Path("vgpu.yaml").write_bytes(data)
    assert resolved() == Settings(gpu="nvidia/l4", count=2, race=True, cuda_version="12.10")


@pytest.mark.parametrize("text", ["", "\n\n", "# nothing yet\n", "---\n", "\ufeff"])
def test_an_empty_file(text):
    Path("vgpu.yaml").write_text(text)
    assert resolved() == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("count: 1\nthreds: 2", "vgpu.yaml:2: unknown key 'threds'. Did you mean 'threads'"),
        ("count: 17", "vgpu.yaml:1: count: expected at most 16"),
        ("\nrace: ture", "vgpu.yaml:2: race: .*Did you mean 'true'"),
        ("gpu: h1000", "vgpu.yaml:1: gpu: unknown GPU 'h1000'. Did you mean 'nvidia/h100'"),
        ("scheduler: randon", "Did you mean 'random'"),
        ("check: all,-leek", "Did you mean 'leak'"),
        ("vram_mb: 1.024", "expected a whole number"),
        ("count: 1\nCount: 2", "vgpu.yaml:2: count: already set on line 1"),
        ("count: [1]", "expected a single value"),
        ("gpu=l4", "vgpu.yaml:1: expected lines of the form"),
        ("count: 1\n gpu: : x", "vgpu.yaml:2: not valid YAML"),
        ("version: 7", "Upgrade vgpu"),
        pytest.param("- " * 2000, "nested too deeply", id="nested"),
    ],
)
def test_a_bad_file_names_its_line(text, message):
    Path("vgpu.yaml").write_text(text)
    with pytest.raises(VgpuError, match=message):
        resolved()


def test_a_bad_variable_and_a_missing_file_are_named(monkeypatch):
    with pytest.raises(VgpuError, match=r"cannot read absent\.yaml"):
        resolved(config="absent.yaml")
    monkeypatch.setenv("VGPU_MEMORY_RAM_MB", "lots")
    with pytest.raises(VgpuError, match="VGPU_MEMORY_RAM_MB: expected a whole number"):
        resolved()


def test_pantheonsim_keys_get_one_note(command):
    Path("pantheonsim.yaml").write_text("sass: true\nsimd: avx2\ngpu: t4\n")
    status, out, err = command("info")
    assert (status, "Tesla T4" in out, err.count("\n"), "sass, simd" in err) == (0, True, 1, True)


def test_a_whole_pantheonsim_file(command):
    Path("config/pantheonsim").mkdir(parents=True)
    text = "os: rocky\nhost_reserve_mb: 4096\nhost_guard: false\nrace: all\nsass: off\nthreads: 65536"
    Path("config/pantheonsim/config.yaml").write_text(text)
    assert resolved() == Settings(os="rocky", host_reserve_mb=4096, host_guard=False, race=True, threads=65536)


def test_the_starter_file_holds_the_defaults_and_is_not_overwritten(command, monkeypatch):
    assert command("config", "init", "new/my.yaml").status == 0
    assert "--force" in command("config", "init", "new/my.yaml").err
    path = Path("new/my.yaml")
    path.write_text(re.sub(r"(?m)^#(?=\w)", "", path.read_text()))
    assert resolved(config=path) == Settings()
    monkeypatch.setenv("VGPU_CONFIG", "")  # so that the test's end restores it
    assert "my.yaml:5" in command("--config", path, "config", "show").out


def test_paths_are_relative_to_the_file(tmp_path):
    Path("ci").mkdir()
    Path("ci/card.yaml").write_text("extends: l4")
    Path("ci/vgpu.yaml").write_text("gpu: card.yaml\nreport: out.json")
    chosen = resolved(config="ci/vgpu.yaml")
    assert (chosen.gpu, chosen.report) == (str(tmp_path / "ci/card.yaml"), str(tmp_path / "ci/out.json"))


def test_settings_survive_the_environment():
    chosen = resolved(gpu="t4", check="all,-leak", race="yes", scheduler_seed=5, count=1, report="r.json")
    inherited = {"VGPU_DEVICE_COUNT": "8"}
    Path("vgpu.yaml").write_text("threads: 9")
    assert settings.from_environment(inherited | settings.to_environment(chosen, inherited)) == chosen


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [
        ({}, DEFAULT_KINDS),
        ({"check": "none"}, ()),
        ({"check": "none,leak"}, ("leak",)),
        ({"check": "ALL, -Leak"}, set(KINDS) - {"leak"}),
        ({"race": True}, DEFAULT_KINDS + RACE_KINDS),
        ({"race": True, "check": "none"}, RACE_KINDS),
        ({"check": "pedantic"}, DEFAULT_KINDS + RACE_KINDS),
        ({"check": "all,-pedantic"}, KINDS),
    ],
)
def test_kinds(flags, kinds):
    assert resolved(**flags).kinds == set(kinds)
    assert resolved(**flags).asks_for_checks == bool(flags)
    assert resolved(**flags).pedantic == (flags.get("check") == "pedantic")
