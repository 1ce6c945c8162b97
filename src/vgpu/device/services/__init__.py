"""The functions that kernels call and the device provides."""
