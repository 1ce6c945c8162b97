"""libamdhip64 under `vgpu run`, with no HIP compiler."""

import json
import sys
from pathlib import Path

import pytest
from support.amd import KERNELS, marked_lines
from support.findings import lines_of
from support.programs import run

from vgpu.api.hip.library import hip
from vgpu.shim.generate import all_libraries, exports

HOST = Path(__file__).with_name("host.py")


def scene(name, *options, gpu="amd/mi300x"):
    return run("--gpu", gpu, *options, sys.executable, HOST, KERNELS, name, timeout=600)


def findings(name, tmp_path, *options, **chosen):
    result = scene(name, "--report", tmp_path / "report.json", *options, **chosen)
    found = json.loads((tmp_path / "report.json").read_text())["findings"]
    return result, [(each["kind"], lines_of(each, "kernels.hip")) for each in found]


@pytest.mark.parametrize("gpu", ["amd/mi250x", "amd/rx7900xtx"])
def test_printf_and_a_variable(gpu):
    result = scene("report", gpu=gpu)
    assert (result.stdout, result.stderr) == ("thread 0 of 3, 0.25\nthread 1 of 3, 0.25\n", "")


def test_a_failed_assertion_prints_and_ends_the_kernel():
    result = scene("failed_assertion", gpu="amd/rx7900xtx")
    assert "Device-side assertion `data[0] >= 0' failed" in result.stderr
    assert result.stdout == "hipDeviceSynchronize hipErrorLaunchFailure\n"


def test_a_captured_graph_runs_each_time_it_is_launched():
    assert scene("graph").stdout == "31.0\n"


def test_entry_points_are_found_by_name_version_and_kind_of_stream():
    found = ["0 0 hipGetDeviceProperties", "0 0 hipGetDevicePropertiesR0600", "0 0 hipMemcpy_spt", "1 1 None"]
    assert scene("look_up").stdout.splitlines() == found


def test_the_calls_that_hip_7_adds():
    assert scene("calls_of_hip_7").stdout == "15.0 saxpy\n"


def test_a_bad_stream_is_on_no_device():
    assert scene("device_of_streams").stdout == "0 -1\n"


def test_coarse_grained_memory_can_be_written_and_is_reported():
    assert scene("coarse_grained").stdout == "11.0 [2, 1, 0]\n"


def test_an_overrun_is_reported_with_no_flag(tmp_path):
    result, [(kind, lines)] = findings("overrun", tmp_path)
    assert kind == "out-of-bounds" and lines >= set(marked_lines("OVERRUN"))
    assert result.stdout == "hipDeviceSynchronize hipErrorIllegalAddress\n"


def test_waves_race_but_the_lanes_of_one_do_not(tmp_path):
    result, found = findings("race", tmp_path, "--race")
    assert (result.returncode, found) == (66, [("shared-race", set(marked_lines("RACE")))])
    assert findings("one_wave", tmp_path, "--race")[1] == []


@pytest.mark.parametrize(
    ("gpu", "status", "words"),
    [
        ("amd/rx7600", "NoBinaryForGpu", ["gfx90a", "gfx1100", "--offload-arch=gfx1102"]),
        ("amd/mi100", "NotSupported", ["gfx908"]),
        ("nvidia/h100", "NoDevice", ["--gpu amd/"]),
    ],
)
def test_the_wrong_gpu_is_explained(gpu, status, words):
    result = scene("graph", gpu=gpu)
    assert result.stdout == f"hipModuleLoad hipError{status}\n"
    assert all(word in result.stderr for word in words)


def test_a_call_that_is_missing_fails_by_name():
    result = scene("texture")
    assert result.stdout == "hipCreateTextureObject hipErrorNotSupported\n"
    assert "hipCreateTextureObject" in result.stderr


@pytest.mark.parametrize("version", [5, 6, 7])
def test_every_entry_point_has_its_symbol_version(version):
    all_libraries()
    assert [each.name for each in exports(hip, version) if each.entry and not each.node] == []
