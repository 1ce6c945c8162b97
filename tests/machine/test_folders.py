"""The cache and the machine's folder, when other users share them or they are full."""

import os
import subprocess
from pathlib import Path

import pytest
from support.programs import VGPU, environment

from vgpu.errors import VgpuError
from vgpu.paths import cache_folder
from vgpu.shell.tools import tools_folder

STRANGER = 54322
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("mode", "used"), [(0o700, "cache"), (0o755, "cache"), (0o1777, "cache/user-{}"), (0o777, "vgpu-cache-{}")]
)
def test_only_a_folder_that_others_cannot_change_is_used(cache, mode, used):
    cache.chmod(mode)
    assert cache_folder("part") == f"{cache.parent}/{used.format(os.geteuid())}/part"
    assert os.stat(cache_folder("part")).st_mode & 0o077 == 0


@as_root
@pytest.mark.parametrize(("group", "trusted"), [(0, True), (STRANGER, False)])
def test_only_the_users_own_group_may_write(cache, group, trusted):
    os.chown(cache, 0, group)
    cache.chmod(0o775)
    assert (cache_folder() == str(cache)) is trusted


@as_root
@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_a_planted_tool_is_not_put_on_the_path(cache, mode):
    cache.chmod(mode)
    planted = Path(tools_folder("nvidia", shell=False), "nvidia-smi")
    planted.write_text("planted")
    for path in (planted, *planted.parents[: planted.parents.index(cache)]):
        os.chown(path, STRANGER, STRANGER)
    assert "vgpu.shell.tools" in Path(tools_folder("nvidia", shell=False), "nvidia-smi").read_text()


@as_root
def test_a_planted_link_is_not_followed_and_the_last_place_gets_a_message(cache):
    cache.chmod(0o1777)
    for link in (cache / "user-0", cache.parent / "vgpu-cache-0"):
        link.symlink_to(cache.parent)
        os.lchown(link, STRANGER, STRANGER)
    with pytest.raises(VgpuError, match="Set VGPU_CACHE_DIR"):
        cache_folder()


@pytest.mark.parametrize("size", ["4k", "64k"])  # with room for nothing, and for a few pages of the file
def test_a_full_folder_for_machines_stops_nothing_but_serving(tmp_path, size):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("the system refuses a namespace")
    script = f"""mount -t tmpfs -o size={size},mode=700 tmpfs "$VGPU_RUNTIME_DIR"; echo >"$VGPU_RUNTIME_DIR/fill"
        "$@" demo -n 8 && "$@" shell --no-isolate -c 'nvidia-smi -L' && "$@" serve"""
    (tmp_path / "runtime").mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, "sh", *VGPU]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert "PASS\nGPU 0: NVIDIA H100" in result.stdout
    assert (result.returncode, result.stderr.count("Make room there, or set VGPU_RUNTIME_DIR")) == (2, 3)
