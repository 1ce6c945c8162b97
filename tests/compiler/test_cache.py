"""The code cache is only a shortcut: nothing that happens to it changes a result."""

import multiprocessing
import os
import resource
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from vgpu.compiler import jit
from vgpu.compiler.cache import Cache, fingerprint
from vgpu.native.functions import NativeFunction

PROGRAM = """
import numpy as np
from support.kernels import run_kernel
out = np.zeros(32, np.uint32)
run_kernel('''.version 8.0 .target sm_80 .address_size 64
.entry k(.param .u64 p) { .reg .b32 %r; .reg .b64 %a, %b;
  ld.param.u64 %a, [p]; mov.u32 %r, %tid.x; mul.wide.u32 %b, %r, 4; add.u64 %a, %a, %b; st.global.u32 [%a], %r; }
''', out)
print(out.sum())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "a cache"))
    return tmp_path / "a cache" / "code"


def run_program():
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("496\n", "")


def test_a_second_run_compiles_nothing_and_a_damaged_cache_is_rebuilt(folder):
    run_program()
    written = {path: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()}
    run_program()
    assert {path: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()} == written
    for number, (path, (_, data)) in enumerate(written.items()):
        path.write_bytes([data[:-1] + bytes([data[-1] ^ 1]), data[: len(data) // 2], b""][number % 3])
    run_program()
    assert all(Cache().get(path.name, object) is not None for path in written)


def test_an_entry_under_another_name_is_not_believed(folder):
    cache = Cache()
    cache.put("one", 1)
    (folder / "one").rename(folder / "two")
    assert cache.get("two", object) is None


def _write_for_ever(number):
    cache = Cache()
    while True:
        cache.put("shared", bytes([number]) * 200_000)


def test_readers_see_whole_entries_while_writers_race_and_are_killed(folder):
    cache = Cache()
    writers = [multiprocessing.get_context("fork").Process(target=_write_for_ever, args=(n,)) for n in (1, 2)]
    for writer in writers:
        writer.start()
    try:
        while cache.get("shared", object) is None:
            pass
        seen = {cache.get("shared", object) for _ in range(200)}
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    assert seen | {cache.get("shared", object)} <= {b"\1" * 200_000, b"\2" * 200_000}


def test_a_full_disk_leaves_nothing_behind(folder):
    cache, limits = Cache(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        cache.put("big", bytes(100_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(folder.iterdir()) == []


def test_a_folder_that_cannot_be_made_means_no_cache(monkeypatch):
    monkeypatch.setenv("VGPU_CACHE_DIR", os.devnull)
    cache = Cache()
    cache.put("key", 1)
    assert cache.get("key", object) is None


def test_it_is_private_and_is_not_used_once_others_can_write_to_it(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Cache().put("key", 1)
    assert (stat.S_IMODE(folder.stat().st_mode), Cache().get("key", object)) == (0o700, 1)
    folder.chmod(0o777)
    assert Cache().get("key", object) is None


def test_it_stays_near_its_limit_and_keeps_the_newest(folder, monkeypatch):
    monkeypatch.setenv("VGPU_CACHE_MB", "1")
    cache = Cache()
    for number in range(100):
        cache.put(str(number), bytes(100_000))
        os.utime(folder / str(number), (number, number))
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20
    assert (cache.get("99", object), cache.get("0", object)) == (bytes(100_000), None)


@pytest.mark.parametrize("name", ["module.py", "opcodes.txt"])
def test_keys_follow_the_source_and_the_data(tmp_path, name):
    (tmp_path / name).write_text("x = 1")
    before = fingerprint.__wrapped__(str(tmp_path))
    (tmp_path / name).write_text("x = 2")
    assert fingerprint.__wrapped__(str(tmp_path)) != before


def test_handlers_are_kept_only_while_the_native_code_that_they_call_is_unchanged(monkeypatch):
    unit = jit.Unit(b"", ("handler",), (NativeFunction("vgpu.checks.runtime.access", "check"),))
    before = jit.shared_jit().key_of(unit)
    monkeypatch.setattr(jit, "fingerprint", lambda *folders: "edited")
    assert jit.shared_jit().key_of(unit) != before
