"""A small program that pauses before it ends, so that a test can see which process is its device."""

import contextlib
import os
import subprocess

import psutil

from support.processes import wait_for
from support.programs import build

SOURCE = r"""
#include <cstdio>
#include <unistd.h>
__global__ void store(int* data, int index) { data[index] = 7; }
int main(int count, char**) {
  int *data, value = 0;
  cudaMalloc(&data, sizeof value);
  store<<<1, 1>>>(data, count - 1);
  cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
  cudaFree(data);
  printf("%d %d\n", value, getpid());
  fflush(stdout);
  char line;
  return read(0, &line, 1) < 0;
}
"""


def program():
    """It overruns its buffer if it is given an argument."""
    return str(build(SOURCE))


class Paused:
    def __init__(self, command, variables, **options):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, text=True, **options
        )
        self.look()

    def look(self):
        """Waits for the next pause."""
        self.value, pid = map(int, self.process.stdout.readline().split())

        def devices():
            return [each for each in psutil.process_iter() if _is_device_of(each, pid)]

        wait_for(lambda: len(devices()) == 1)  # an earlier program's may still be ending
        (self.device,) = devices()
        self.is_forked = "vgpu.resident.parent" in " ".join(self.device.cmdline())

    def go_on(self):
        print(file=self.process.stdin, flush=True)
        self.look()

    def finish(self):
        """The status and standard error. It waits until no process has the pipes open."""
        errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode, errors


def _is_device_of(process, pid):
    with contextlib.suppress(OSError):
        streams = [os.readlink(f"/proc/{process.pid}/fd/{number}") for number in (1, 2)]
        return streams == [os.devnull, os.readlink(f"/proc/{pid}/fd/2")]
    return False
