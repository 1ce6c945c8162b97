"""Giving a cuFFT plan a callback. Running one needs NVRTC, so tests/python does that."""

import numpy as np

from sweep.areas._outcomes import integers
from sweep.calling import Library, after_case, must
from sweep.cases import around, sweep

fft = Library("libcufft.so.12")


@sweep(role=around(range(8)), state=["created", "made", "destroyed"], missing=[None, "code", "size", "info"])
def set_callback(role, state, missing):
    plan = integers(0)
    must(fft.cufftCreate(plan))
    after_case.callback(fft.cufftDestroy, plan[0])
    if state == "made":
        must(fft.cufftMakePlan1d(plan[0], 8, 0x29, 1, np.zeros(1, "u8")))
    if state == "destroyed":
        must(fft.cufftDestroy(plan[0]))
    given = {"code": np.ones(64, "u1"), "size": 64, "role": role, "info": np.zeros(1, "u8")}
    arguments = (0 if name == missing else value for name, value in given.items())
    return fft.cufftXtSetJITCallback(plan[0], b"callback", *arguments)
