"""Threads that share a stream and a pool, so that one's copy meets another's kernels on memory that was freed."""

from concurrent.futures import ThreadPoolExecutor

import cupy as cp


def compare(_):
    for _ in range(40):
        assert not cp.any(cp.asarray(-1.0) > cp.asarray(0.0))


compare(0)  # CuPy's first compilation is not safe in several threads
with ThreadPoolExecutor(10) as pool:
    list(pool.map(compare, range(10)))
print("ok")
