"""NCCL, between the GPUs of one program and between programs on this machine."""
