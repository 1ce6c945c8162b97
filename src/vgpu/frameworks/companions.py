"""Packages of prebuilt operators that are bridged as PyTorch's own are. Each has CPU kernels, and its own namespace."""

COMPANIONS_OF_PYTORCH = ("torchvision", "torchaudio")
