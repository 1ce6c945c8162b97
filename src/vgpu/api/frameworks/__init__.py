"""vgpu's own entry points, which `vgpu.frameworks` calls from inside the user's Python."""
