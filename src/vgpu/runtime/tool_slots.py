"""Where in `Grid.tools` each tool's native code finds its state. A new tool adds a name here."""

import enum


@enum.verify(enum.UNIQUE, enum.CONTINUOUS)
class ToolSlot(enum.IntEnum):
    CHECKS = 0
    PROFILER = 1
    STRAYS = 2
    INDICES = 3
    COVERAGE = 4
    DEBUGGER = 5
