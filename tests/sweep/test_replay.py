"""Every call gives the status and the values that a card gave, over its enumerations, types and boundaries."""

from fnmatch import filter as matching

import pytest

from sweep.page import page, tally
from sweep.replay import defined_results, known_differences, recording_of, replay
from sweep.running import AREAS, HERE, labels_of


@pytest.mark.parametrize("area", AREAS)
def test_only_the_known_cases_differ_from_the_card(area):
    differing, said = replay(area)
    known = {label for pattern in known_differences(area) for label in matching(defined_results(area), pattern)}
    assert {label: results for label, results in differing.items() if label not in known} == {}
    assert known - set(differing) == set(), "these agree now: narrow the area's file in differences/"
    assert "internal error" not in said


@pytest.mark.parametrize("area", AREAS)
def test_every_case_was_recorded(area):
    results = recording_of(area)["results"]
    assert set(labels_of(area)) == set(results)
    assert [label for label, result in results.items() if "not prepared" in str(result)] == []


def test_at_least_99_in_100_of_5000_cases_agree():
    tallies = [tally(area) for area in AREAS]
    total = sum(each.cases for each in tallies)
    assert total >= 5000
    assert sum(each.differing for each in tallies) <= total // 100


def test_the_page_is_current():
    assert (HERE.parents[1] / "docs/sweep.md").read_text() == page()
