"""What the code that we write may assume of the processor. The cache's keys cover its features."""

from __future__ import annotations

import functools
import platform
from typing import NamedTuple

import llvmlite.binding as llvm


class Host(NamedTuple):
    x86: bool
    avx512: bool  # so masks have registers of their own, and an instruction can name its rounding

    @property
    def vector_register_bytes(self) -> int:
        """Of all its vector registers together."""
        return 32 * 64 if self.avx512 else 512


@functools.cache
def this_host() -> Host:
    features = llvm.get_host_cpu_features()
    avx512 = all(features.get(f"avx512{part}") for part in ("f", "bw", "dq", "vl"))
    return Host(x86=platform.machine() == "x86_64", avx512=avx512)
