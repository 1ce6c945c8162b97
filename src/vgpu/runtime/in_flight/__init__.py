"""Finds accesses to memory that an asynchronous operation, which nobody has waited for, may still be using.

vgpu carries such an operation out when it is issued, so without this a missing wait would give the right answer.
`compiler/passes/missing_waits.py` adds the calls, and only to kernels that have such operations.
"""
