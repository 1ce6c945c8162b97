"""Records accesses without asking the race rule, where `obvious.py` shows that it would find nothing.

A fast path never reports. It takes a lane, or leaves it to the general path.
"""
