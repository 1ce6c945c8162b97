"""Evaluates C expressions for many threads at once, and shows the results as gdb does."""
