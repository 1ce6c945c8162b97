"""Runs an area's cases in workers, and goes on in a new one after a crash or a fault."""

import json
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from sweep.results import CRASHED

HERE = Path(__file__).parent
AREAS = sorted(path.stem for path in (HERE / "areas").glob("[!_]*.py"))
_LIST = "import sweep.areas.{}, sweep.cases; print(*sweep.cases.declared, sep='\\n')"


def labels_of(area, pattern="*"):
    listed = subprocess.check_output([sys.executable, "-c", _LIST.format(area)], cwd=HERE.parent, text=True)
    return [label for label in listed.splitlines() if fnmatchcase(label, pattern)]


def run_cases(area, labels, launcher=(), env=None):
    """Gives the results by label, the entry points that were called, and the workers' standard error."""
    results, called, said = {}, set(), ""
    while waiting := labels[len(results) :]:
        worker = subprocess.run(
            [*launcher, sys.executable, "-m", "sweep.worker", area],
            input="\n".join(waiting),
            cwd=HERE.parent,
            env=env,
            capture_output=True,
            text=True,
            errors="replace",
        )
        said += worker.stderr
        lines = worker.stdout.splitlines()
        for label, (result, names) in zip(waiting, map(json.loads, lines), strict=False):
            results[label] = result
            called.update(names)
        if worker.returncode < 0 and len(lines) < len(waiting):
            results[waiting[len(lines)]] = CRASHED
        elif worker.returncode == 1 or not lines:  # a mistake in the case itself must not cost the others
            results[waiting[len(lines)]] = f"not prepared: {worker.stderr.strip()[-300:]}"
    return results, called, said
