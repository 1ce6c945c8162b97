"""Runs the cases of a script one after another, going on after a fault.

A comment that names a kind of finding marks a line that such a finding must name. A case with none must be silent.
"""

import ctypes
import sys

_cases = []


def case(function):
    _cases.append(function)
    return function


def run_cases(faults, after_each=lambda: None):
    """`faults` are the exceptions by which a kernel's fault reaches the program. Arguments choose among the cases."""
    control = ctypes.CDLL("libvgpu-control.so.1")
    for function in _cases:
        if sys.argv[1:] and function.__name__ not in sys.argv[1:]:
            continue
        try:
            function()
            outcome = "ended"
        except faults as error:
            outcome = "faulted" if "illegal" in str(error).lower() or "invalid" in str(error).lower() else repr(error)
        control.vgpuFinishWork()
        control.vgpuForgetFaults()
        after_each()
        print(function.__name__, outcome, flush=True)
