"""What nvcc writes, in each of its modes."""

from pathlib import Path

import pytest
from support.programs import build, output_of

PROGRAMS = Path(__file__).with_name("programs")


def test_the_maths_library_keeps_its_error_bounds():
    lines = output_of(build(PROGRAMS / "maths.cu", "--extended-lambda")).splitlines()
    assert len(lines) == 28
    assert [line for line in lines if not line.endswith(" ok")] == []


@pytest.mark.parametrize("flags", [(), ("-G", "-rdc=true", PROGRAMS / "library.cu")], ids=["plain", "debug and linked"])
def test_language_features(flags):
    threads, fibonacci = range(128), [0, 1, 1, 2, 3, 5, 8, 13]
    totals = [
        sum(t * t for t in threads if t % 2),
        -2 * sum(range(64)),
        sum(fibonacci[t % 8] for t in threads),
        sum(sum(range(t % 5 + 1)) for t in threads),
        sum(t * (2 + t % 2) for t in threads),
        sum(range(64, 128)),
    ]
    assert output_of(build(PROGRAMS / "language.cu", *flags)).split() == ["cudaSuccess", *map(str, totals), "64"]


@pytest.mark.parametrize("options", [(), ("--check", "all", "--scheduler", "random")], ids=["plain", "checked"])
def test_clusters_take_over_those_that_have_not_started(options):
    program = build(PROGRAMS / "stealing.cu", "-gencode=arch=compute_100a,code=compute_100a")
    assert output_of("--gpu", "b200", *options, program).splitlines() == [
        "24 of 24 done once, all started",
        "350 of 350 done once, some taken over",
        "350 of 350 done once, some taken over",
    ]
