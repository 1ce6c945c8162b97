import contextlib
import subprocess
from pathlib import Path

import psutil
import pytest
from support.machines import clean_settings, command, serve  # noqa: F401
from support.programs import VGPU, build, environment


class Probe:
    """A running CUDA program that takes orders; see probe.cu."""

    def __init__(self, process):
        self.process = process

    @property
    def pid(self):
        return psutil.Process(self.process.pid).children()[0].pid

    def send(self, order):
        print(order, file=self.process.stdin, flush=True)

    def answer(self):
        line = self.process.stdout.readline()
        assert line, "the program has ended"
        return line.strip().removesuffix("cudaSuccess").strip() or "ok"

    def __call__(self, order):
        self.send(order)
        return self.answer()


@pytest.fixture(scope="session")
def probe_program():
    return build(Path(__file__).with_name("probe.cu"), "-cudart", "shared", "-arch=compute_75")


@pytest.fixture
def start(probe_program):
    with contextlib.ExitStack() as stack:

        def start_probe(*options, **variables):
            words = [*VGPU, "run", *map(str, options), probe_program]
            process = subprocess.Popen(words, env=environment(**variables), stdin=-1, stdout=-1, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return Probe(process)

        yield start_probe
