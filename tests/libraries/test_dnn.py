"""cuDNN beyond the sweep: what the checks see of a graph, what fails by name, and graphs from NVIDIA's frontend."""

import os
import sys
from pathlib import Path

import pytest
from support.findings import checked
from support.programs import run
from support.python_stack import cudnn_frontend

HERE = Path(__file__).parent
TESTS = {"PYTHONPATH": str(HERE.parent)}


def kinds_found(case):
    result, findings = checked("--check", "all,-leak", sys.executable, HERE / "dnn_mistakes.py", case, env=TESTS)
    assert result.stdout == "ended\n", result.stderr
    return [each["kind"] for each in findings]


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        ("ragged_in_tight_memory", []),
        ("ragged_beyond_its_memory", ["out-of-bounds"]),
        ("unlisted_page_written_meanwhile", []),
        ("listed_page_written_meanwhile", ["stream-race"]),
    ],
)
def test_attention_touches_only_its_sequences_and_pages(case, kinds):
    assert kinds_found(case) == kinds


def test_the_last_error_says_why_a_graph_has_no_engine():
    assert kinds_found("no_engine") == []


def test_a_plans_configuration_can_be_counted_as_tensorflow_does():
    assert kinds_found("counted_configuration") == []


def test_what_is_not_modelled_fails_by_name():
    result = run(sys.executable, HERE / "dnn_mistakes.py", "not_modelled", env=TESTS)
    assert result.returncode == 69
    for words in "GEN_STATS", "BLOCK_MASK", "a card's engine 34", "NVIDIA's cuDNN has serialised":
        assert words in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("gpu", ["a100", "h100", "b200"])
def test_graphs_from_the_frontend(gpu):
    path = os.pathsep.join(map(str, (HERE.parent, cudnn_frontend())))
    result = run(
        "--gpu", gpu, "--check", "all,-leak", sys.executable, HERE / "frontend_graphs.py", env={"PYTHONPATH": path}
    )
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 15), result.stderr[-3000:]
