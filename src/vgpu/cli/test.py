"""Run a program on several GPUs, and in several orders of warps, and compare the results.

Each run is compared with the first: exit status, standard output and kinds of finding.
Exit status: 0 all agree, 3 results differ, 4 the baseline did not run or has findings, or every run failed.
"""

import argparse
import contextlib
import os
import re
import shutil
import sys

from tqdm import tqdm

from vgpu import settings
from vgpu.ci.matrix import cluster, comparison, local, output, plan
from vgpu.ci.matrix.cells import Job
from vgpu.cli.outputs import check_writable, write_output
from vgpu.cli.values import seconds, whole

EXAMPLES = """\
  vgpu test --matrix ./app
  vgpu test --matrix --gpus nvidia/h100,nvidia/t4 --seeds 4 --show-diff ./app input.txt
  vgpu test --matrix --all --junit results.xml --cluster tcp://scheduler:8786 ./app"""


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None
    if pattern.search("") and pattern.search("\0"):
        raise argparse.ArgumentTypeError(f"'{text}' matches every line, so no output would be compared")
    return pattern


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--matrix", action="store_true", help="run on each GPU and compare; this is the only mode")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--gpus", metavar="A,B", help="the GPUs, baseline first; by default one of each architecture")
    which.add_argument("--all", action="store_true", help="every GPU of the baseline's vendor")
    add("--seeds", metavar="N|A,B", help="also run each GPU under this many scheduler seeds, or these")
    add("--show-diff", action="store_true", help="show differences whole")
    add("--ignore", type=_pattern, action="append", default=[], metavar="REGEX", help="skip lines that match")
    add("--junit", metavar="FILE", help="write the results as JUnit XML")
    add("--timeout", type=seconds, default=600.0, metavar="S", help="of each run (600)")
    add("-j", "--jobs", type=whole(1, 1024), metavar="N", help="runs at once; by default one a core")
    add("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add("--ship", action="append", default=[], metavar="PATH", help="a further file or folder that the workers need")
    settings.add_arguments(parser, (key for key in settings.RUN_KEYS if key not in settings.OUTPUT_KEYS))
    add("program", metavar="PROGRAM", help="a program, or a .cu or .hip file")
    add("arguments", nargs=argparse.REMAINDER, metavar="...", help="its arguments")


def main(arguments: argparse.Namespace) -> int:
    chosen = settings.from_arguments(arguments)
    cells = plan.cells(chosen, plan.gpus(chosen, arguments.gpus, arguments.all), plan.seeds(arguments.seeds))
    program = arguments.program
    if os.path.isfile(program) and not shutil.which(program):
        program = os.path.join(".", program)
    elif "/" in program and not os.path.exists(program):
        print(f"vgpu: the baseline did not run: there is no program {program}.", file=sys.stderr)
        return comparison.NO_BASELINE
    job = Job((program, *arguments.arguments), arguments.timeout)
    if chosen.junit:
        check_writable(chosen.junit, make_folder=True)
    if arguments.cluster:
        runs = cluster.run_cells(job, cells, arguments.cluster, arguments.ship)
    else:
        runs = local.run_cells(job, cells, arguments.jobs or len(os.sched_getaffinity(0)))
    with contextlib.closing(runs):
        results = dict(tqdm(runs, total=len(cells), unit="run", leave=False, disable=chosen.quiet or None))
    rows = comparison.compare([(cell, results[cell]) for cell in cells], arguments.ignore)
    status = comparison.verdict(rows)
    print(*output.summary(rows, status, arguments.show_diff), sep="\n")
    if chosen.junit:
        write_output(chosen.junit, output.junit(rows, status, arguments.program))
    return status
