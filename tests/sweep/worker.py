"""Runs the cases named on standard input, until one leaves the process unfit for the next. Prints a line for each."""

import importlib
import json
import os
import signal
import sys

import numpy as np

from sweep import calling
from sweep.cases import declared
from sweep.results import plain

SECONDS_FOR_A_CASE = 60


def run(case):
    """Gives the result, and the error that has ended the context, if any."""
    calling.rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
    with calling.after_case:
        try:
            result = plain(case.function(**case.arguments))
        except AssertionError as error:
            result = f"not prepared: {error}"
    if case.alone:
        return result, 0
    calling.runtime.cudaGetLastError()
    fault = calling.runtime.cudaDeviceSynchronize()
    return [result, f"then error {fault}"] if fault else result, fault


def main(area):
    importlib.import_module(f"sweep.areas.{area}")
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print their complaints
    for number, label in enumerate(sys.stdin.read().splitlines()):
        case = declared[label]
        if case.alone and number:
            break
        signal.alarm(SECONDS_FOR_A_CASE)
        result, fault = run(case)
        print(json.dumps([result, sorted(calling.called)]), file=output, flush=True)
        calling.called.clear()
        if fault or case.alone:
            break
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
