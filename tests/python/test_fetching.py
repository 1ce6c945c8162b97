"""Fetching with pip, from a folder that stands in for the user's index."""

import subprocess
import sys
import zipfile

import pytest

from vgpu.fetching import FetchFailed, fetched, fetched_folder

FETCH = "from vgpu.fetching import fetched; print(open(fetched('sample==1.*', 'a test', True) + '/sample.txt').read())"


@pytest.fixture
def index(monkeypatch, tmp_path):
    (tmp_path / "index").mkdir()
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "index"


def publish(index):
    with zipfile.ZipFile(index / "sample-1.2-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sample.txt", "contents")
        wheel.writestr("sample-1.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.2\n")
        wheel.writestr("sample-1.2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("sample-1.2.dist-info/RECORD", "")


def test_of_several_processes_one_fetches_and_all_get_it(index):
    publish(index)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", FETCH], **pipes) for _ in range(3)]
    printed, said = zip(*(process.communicate(timeout=120) for process in processes), strict=True)
    assert printed == ("contents\n",) * 3
    (line,) = "".join(said).splitlines()
    assert line.startswith("vgpu: fetching sample==1.* with pip, for a test.")
    assert fetched("sample==1.*", "a test", is_allowed=False).startswith(fetched_folder())


def test_a_failure_leaves_nothing_and_gives_the_command(index):
    with pytest.raises(FetchFailed, match=r"(?s)No matching distribution.*pip install --no-deps --target"):
        fetched("sample==1.*", "a test", is_allowed=True)
    assert [path.name for path in (index.parent / "cache/runtimes").iterdir()] == [".lock"]


def test_it_can_be_forbidden(index, capfd):
    publish(index)
    with pytest.raises(FetchFailed, match="`fetch` is off"):
        fetched("sample==1.*", "a test", is_allowed=False)
    assert capfd.readouterr().err == ""
