"""Makes kernels write a log of what they do, and answers questions about any moment in it."""
