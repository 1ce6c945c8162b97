import functools
import itertools
import json
import tempfile
from pathlib import Path

import pytest
from support.programs import build, run

SOURCE = Path(__file__).parent / "programs/streams.cu"
CLOCKS = pytest.mark.parametrize("timing", ["off", "model"])
SLACK = 0.002  # microseconds, for rounding


@functools.cache
def events_of(timing, *launcher):
    with tempfile.TemporaryDirectory() as folder:
        result = run("--timeline", f"{folder}/trace.json", "--timing", timing, *launcher, build(SOURCE))
        assert result.returncode == 0, result.stderr
        return json.loads(Path(folder, "trace.json").read_text())["traceEvents"]


def tracks_of(timing):
    events = events_of(timing)
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"])
    return {name: [event for event in slices if event["tid"] == track] for track, name in names.items()}


def named(timing, name):
    return next(event for event in events_of(timing) if event["name"] == name)


def end_of(event):
    return event["ts"] + event["dur"]


@CLOCKS
def test_each_stream_has_its_work_in_order(timing):
    streams = [slices for name, slices in tracks_of(timing).items() if "stream" in name]
    assert sorted([each["name"] for each in slices] for slices in streams) == [
        ["fill", "produce(float*)", "record event"],
        ["wait for event", *["consume(float*)"] * 5, "copy device to host"],
    ]
    for slices in streams:
        assert all(end_of(earlier) <= later["ts"] + SLACK for earlier, later in itertools.pairwise(slices))
    assert end_of(named(timing, "produce(float*)")) <= named(timing, "consume(float*)")["ts"] + SLACK
    assert named(timing, "copy device to host")["args"] == {"bytes": 4 << 20}


@CLOCKS
def test_calls_lie_in_their_ranges(timing):
    step, waiting = named(timing, 'a "step"'), named(timing, "cudaDeviceSynchronize")
    assert step["ts"] <= named(timing, "cudaMemsetAsync")["ts"] <= named(timing, "fill")["ts"]
    assert end_of(named(timing, "copy device to host")) - SLACK <= end_of(waiting) <= end_of(step) + SLACK
    assert end_of(named(timing, "set-up é")) <= step["ts"] + SLACK
    assert step in next(slices for name, slices in tracks_of(timing).items() if name.endswith("NVTX solver"))
    assert [event["ph"] for event in events_of(timing) if event["name"] == "span"] == ["b", "e"]
    assert (named(timing, "never closed")["cat"], named(timing, "cudaSetDevice")["args"]["result"]) == ("nvtx", 101)
    assert sum("Launch" in event["name"] for event in events_of(timing)) == 6


@CLOCKS
def test_arrows_lead_from_calls_to_work_and_from_an_event_to_its_wait(timing):
    def slice_at(point):
        slices = (event for event in events_of(timing) if event["ph"] == "X")
        around = (each for each in slices if each["ts"] <= point["ts"] <= end_of(each) + SLACK)
        return {each["name"] for each in around if each["tid"] == point["tid"]}

    ends = {event["id"]: event for event in events_of(timing) if event["ph"] == "f"}
    starts = [event for event in events_of(timing) if event["ph"] == "s"]
    assert all(start["ts"] <= ends[start["id"]]["ts"] for start in starts)
    arrows = {pair for start in starts for pair in itertools.product(slice_at(start), slice_at(ends[start["id"]]))}
    assert {("cudaMemsetAsync", "fill"), ("record event", "wait for event")} <= arrows


def test_the_model_gives_a_cards_times():
    assert 2 < named("model", "consume(float*)")["dur"] < 20
    assert 70 < named("model", "copy device to host")["dur"] < 200


def test_each_process_has_its_own_part():
    events = events_of("off", "sh", "-c", "$0; $0")
    assert len({event["pid"] for event in events if event["name"] == "produce(float*)"}) == 2


def test_two_outputs_cannot_share_a_file():
    result = run("--timeline", "same", "--coverage", "same", "true")
    assert (result.returncode, "a file of their own" in result.stderr) == (2, True)
