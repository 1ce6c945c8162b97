"""The side of the debugger that the user sees: its commands, its prompt, and the Debug Adapter Protocol."""

from vgpu.debugger.front import looking, running, setting, stopping

__all__ = ["looking", "running", "setting", "stopping"]  # importing them declares their commands
