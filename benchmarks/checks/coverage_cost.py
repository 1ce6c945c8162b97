"""What `--coverage` costs, measured as in cost.py. The exit status is 1 if the goal is missed."""

import os
import sys
import tempfile
from functools import partial

from cost import build, compare, in_turns, measure

MOST_TIME = 2
BUILDS = {"-lineinfo": 1.0, "-G": 0.1}  # with the scale of each


def main() -> int:
    ratios = []
    for flag, scale in BUILDS.items():
        with tempfile.TemporaryDirectory() as folder:
            run = partial(measure, build(folder, flag), scale, "--quiet")
            ratios.append(compare(f"{flag}: plain, counted", *in_turns(run, partial(run, "--coverage", os.devnull))))
    print(f"goal: at most {MOST_TIME}x the time")
    return int(max(ratios) > MOST_TIME)


if __name__ == "__main__":
    sys.exit(main())
