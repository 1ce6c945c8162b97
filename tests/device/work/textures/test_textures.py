"""Arrays, textures and surfaces. The .h100.txt files hold what the programs printed on an H100."""

from pathlib import Path

import numpy as np
import pytest
from support.programs import build, output_of, run

HERE = Path(__file__).parent
# docs/textures.md says how these differ: gradients, and point samples exactly on a cube's edge.
INEXACT = ("gradient", "cube 0 0", "cube 0 2", "cube 3 2", "level cube 0", "level cube 4", "level cube 6")


def program(name, *flags):
    return build(HERE / f"{name}.cu", "-w", *flags)


def test_arrays_and_objects_answer_as_the_card_does():
    assert output_of(program("arrays")) == (HERE / "arrays.h100.txt").read_text()


@pytest.mark.parametrize("only", ["blend", pytest.param("", marks=pytest.mark.slow)])
def test_samples_have_the_cards_bits(only):
    def exact(text):
        return [line for line in text.splitlines() if line.startswith(only) and not line.startswith(INEXACT)]

    expected = exact((HERE / "sampling.h100.txt").read_text())
    assert len(expected) > 30
    assert exact(output_of(program("sampling"), env={"ONLY": only}, timeout=600)) == expected


def test_the_driver_api_views_queries_and_gradients():
    first, view, *gradients = output_of("--check", "all", program("driver", "-lcuda")).splitlines()
    assert (first, view) == ("10 19, 0 99 2, 4 1, 0", "8 2 3: 11 22")
    on_the_card = [(512, 512), (571, 524), (622, 630), (738, 712)]
    assert np.abs(np.array([line.split() for line in gradients], int) - on_the_card).max() <= 3


def test_anisotropic_filtering_fails_by_name():
    assert "does not implement anisotropic filtering" in run(program("driver", "-lcuda"), "anisotropic").stderr


@pytest.fixture(scope="module")
def surface_lines():
    lines = output_of(program("surfaces")).splitlines()
    return lambda start: [line.removeprefix(start) for line in lines if line.startswith(start)]


def test_surfaces_of_every_shape_clamp_and_drop(surface_lines):
    for name in ("float4", "uchar of int", "int2 of short"):
        assert surface_lines(f"{name}, wrong:") == [" 0" * 14]


def test_surface_queries(surface_lines):
    shapes = ["8 1 1 0", "8 8 1 0", "8 8 5 0", "8 1 1 3", "8 8 1 3", "8 8 1 0", "8 8 1 2"]
    assert [line[2:].strip() for line in surface_lines("query ")] == shapes


@pytest.mark.parametrize("start", ["reduce ", "formatted "])
def test_reductions_and_formatted_stores_give_the_cards_bits(surface_lines, start):
    recorded = (HERE / "surfaces.h100.txt").read_text().splitlines()
    assert surface_lines(start) == [line.removeprefix(start) for line in recorded if line.startswith(start)] != []


@pytest.mark.parametrize(
    ("which", "status", "words"),
    [
        (0, "IllegalAddress", "out-of-bounds"),
        (1, "IllegalAddress", "out-of-bounds"),
        (2, "MisalignedAddress", "misaligned"),
        (3, "IllegalInstruction", "surface object that was never created"),
        (4, "IllegalInstruction", "texture object that was never created"),
    ],
)
def test_a_bad_access_faults(which, status, words):
    result = run(program("surfaces"), which)
    assert f"cudaError{status}" in result.stdout
    assert words in result.stderr
