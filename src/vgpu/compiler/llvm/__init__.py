"""Writes LLVM: one emitter for each operation, and the two tiers that wrap them."""
