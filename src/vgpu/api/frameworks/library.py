"""The library that holds them. `frameworks/device.py` loads it."""

from vgpu.server.library import Library

frameworks = Library("vgpu's calls for frameworks", {1: "libvgpu-frameworks.so"}, preload=False)
