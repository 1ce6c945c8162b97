"""Each pass, on small files of IR. `support/pass_files.py` says how to add one."""

from pathlib import Path

import pytest
from support import pass_files

from vgpu.amdgpu import passes as amd
from vgpu.compiler import pipeline

FOLDER = Path(__file__).with_name("passes")
FILES = sorted(FOLDER.glob("*/*.ir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_pass_gives_the_expected_text(path):
    text, names, expected = pass_files.read(path)
    assert names[-1] == path.parent.name
    assert pass_files.after(text, names) == expected


@pytest.mark.parametrize("name", pass_files.PASSES)
def test_every_pass_has_a_file_that_it_changes(name):
    cases = [pass_files.read(path) for path in FOLDER.glob(f"{name}/*.ir")]
    assert any(pass_files.after(text, names[:-1]) != expected for text, names, expected in cases)


def test_no_two_passes_share_a_name():
    names = [each.name for each in (*amd.PASSES, *pipeline.PASSES)]
    assert len(set(names)) == len(names)
