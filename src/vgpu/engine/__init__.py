"""Runs launches on workers, on every core, and moves their kernels from the first tier to the second."""
