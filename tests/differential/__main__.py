"""Records a card's outputs, compares vgpu with a recording, or stores one as the tests' answers."""

import argparse
import re
import sys

import numpy as np

from differential import answers, recording
from differential.cases import batches
from differential.catalogue import all_cases
from differential.judging import wrong_samples
from differential.programs import all_programs
from differential.values import column


def _hexadecimal(values):
    return " ".join(f"{value:#x}" for value in values)


def _describe(job, outputs, card):
    """None where they agree."""
    if job.family == "program":
        wrong = np.count_nonzero(outputs != card)
        return f"{wrong} of {card.size} words differ" if wrong else None
    wrong = wrong_samples(job, outputs, card)
    if not len(wrong):
        return None
    sample = wrong[0]
    inputs = _hexadecimal(column(kind, position)[sample] for position, kind in enumerate(job.inputs))
    ours, theirs = _hexadecimal(outputs[:, sample]), _hexadecimal(card[:, sample])
    return f"{len(wrong)} samples differ; for {inputs} vgpu gives {ours} and the card {theirs}"


def compare(folder, pattern):
    from differential.simulator import simulator

    card, recorded = recording.load(folder)
    jobs = [*all_cases().values(), *all_programs()]
    jobs = {job.name: job for job in jobs if job.name in recorded and re.search(pattern, job.name)}
    programs = [job for job in jobs.values() if job.family == "program"]
    kernels = batches(job for job in jobs.values() if job.family != "program") + programs
    mismatches = 0
    for tier in (1, 2):
        for kernel in kernels:
            for name, outputs in kernel.run(simulator(tier)).items():
                if fault := _describe(jobs[name], outputs, recorded[name]):
                    mismatches += 1
                    print(f"tier {tier}: {name}: {fault}", flush=True)
    print(f"{mismatches} mismatches with {card} in {len(jobs) - len(programs)} forms and {len(programs)} programs")
    return 1 if mismatches or not jobs else 0


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("action", choices=("record", "compare", "store"))
    parser.add_argument("folder", help="where the recording is kept")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="record or compare only the cases whose code matches"
    )
    arguments = parser.parse_args()
    if arguments.action == "compare":
        return compare(arguments.folder, arguments.only)
    if arguments.action == "record":
        recording.record(arguments.folder, arguments.only)
    else:
        answers.store(*recording.load(arguments.folder))
    return 0


sys.exit(main())
