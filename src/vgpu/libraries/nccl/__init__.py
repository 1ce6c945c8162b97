"""NCCL and RCCL, between the GPUs of one program and between programs on this machine."""
