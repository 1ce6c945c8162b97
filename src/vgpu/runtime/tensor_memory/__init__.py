"""Blackwell's tensor memory, and the tcgen05 operations on it. Each is carried out when it is issued."""
