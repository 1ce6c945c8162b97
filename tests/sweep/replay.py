"""In tests/: `python -m sweep.replay AREA [PATTERN]` shows the cases in which vgpu differs from the card."""

import sys
from fnmatch import fnmatchcase

from support.programs import VGPU, environment

from sweep.results import CRASHED, agree, load
from sweep.running import HERE, run_cases


def recording_of(area):
    return load(HERE / "answers" / f"{area}.json.xz")


def defined_results(area):
    return {label: result for label, result in recording_of(area)["results"].items() if result != CRASHED}


def known_differences(area):
    """Each line of the file is a pattern of labels, " # ", and the reason."""
    path = HERE / "differences" / f"{area}.txt"
    return dict(line.split(" # ", 1) for line in (path.read_text().splitlines() if path.exists() else ()))


def replay(area, pattern="*"):
    """Gives our result and the card's for each case that differs, and what vgpu said."""
    cards = {label: result for label, result in defined_results(area).items() if fnmatchcase(label, pattern)}
    gpu = "nvidia/h200" if "H200" in recording_of(area)["card"] else "nvidia/h100"
    ours, _, said = run_cases(area, list(cards), [*VGPU, "run", "--gpu", gpu], environment())
    return {label: (ours[label], card) for label, card in cards.items() if not agree(ours[label], card)}, said


if __name__ == "__main__":
    differing, said = replay(*sys.argv[1:])
    known = known_differences(sys.argv[1])
    for label, (ours, cards) in differing.items():
        if not any(fnmatchcase(label, pattern) for pattern in known):
            print(f"{label}\n  vgpu {str(ours)[:300]}\n  card {str(cards)[:300]}")
    print(*(line for line in said.splitlines() if "internal error" in line), sep="\n")
    print(f"{len(differing)} of the area's {len(defined_results(sys.argv[1]))} cases differ, the known ones included")
