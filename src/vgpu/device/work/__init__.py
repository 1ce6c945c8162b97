"""Streams, and the work that they do: kernels, copies, events, frees."""
