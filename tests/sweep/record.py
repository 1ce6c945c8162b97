"""On a card, in tests/: `python -m sweep.record FOLDER [AREA ...]` makes the files that belong in answers/."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sweep.results import CRASHED, save
from sweep.running import AREAS, labels_of, run_cases


def record(folder, area):
    started = time.monotonic()
    card = subprocess.check_output(["nvidia-smi", "-i", "0", "--query-gpu=name", "--format=csv,noheader"], text=True)
    results, called, _ = run_cases(area, labels_of(area))
    save(Path(folder, f"{area}.json.xz"), {"card": card.strip(), "results": results, "called": sorted(called)})
    crashed = sum(result == CRASHED for result in results.values())
    unprepared = sum(str(result).startswith("not prepared") for result in results.values())
    seconds = time.monotonic() - started
    print(f"{area}: {len(results)} cases, {crashed} crashed, {unprepared} not prepared, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda area: record(sys.argv[1], area), sys.argv[2:] or AREAS))
