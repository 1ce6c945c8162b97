"""Finds races in global memory in a plain run, by logging what a few blocks of a launch read and write.

The kernel's code is the same as ever. While such a block runs, its sites do not remember the memory that the kernel
writes, so each access there goes a lane at a time through `memory.locate_and_remember`, which logs it.
"""
