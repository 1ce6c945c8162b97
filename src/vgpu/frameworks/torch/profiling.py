"""Keeps the CPU operators that compute a GPU's operator out of torch.profiler, which would count each one twice."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch
from torch.autograd import profiler

_NOTHING = contextlib.nullcontext()


def unprofiled() -> contextlib.AbstractContextManager[None]:
    return _without_records() if profiler._is_profiler_enabled else _NOTHING


@contextlib.contextmanager
def _without_records() -> Iterator[None]:
    torch._C._autograd._enable_record_function(False)
    try:
        yield
    finally:
        torch._C._autograd._enable_record_function(True)
