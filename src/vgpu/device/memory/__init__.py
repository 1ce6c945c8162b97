"""The program's allocations, and the addresses and pages behind them. Nothing here knows of streams."""

from vgpu.device.memory.allocation import Allocation
from vgpu.device.memory.allocator import Memory
from vgpu.device.memory.kinds import GRANTED_KINDS, HOST_KINDS, HOST_VISIBLE_KINDS, Kind

__all__ = ["GRANTED_KINDS", "HOST_KINDS", "HOST_VISIBLE_KINDS", "Allocation", "Kind", "Memory"]
