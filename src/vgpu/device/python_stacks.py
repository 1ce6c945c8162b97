"""The stacks from which a Python program makes its calls. The shim describes each once, and then sends a number."""

from __future__ import annotations

import os
import sys

from vgpu.findings.finding import Frame

_OWN_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "frameworks", "")


class PythonStacks:
    def __init__(self) -> None:
        self._stacks: dict[int, tuple[Frame, int]] = {}  # the innermost frame, and the stack of its caller

    def add(self, stack: int, caller: int, description: bytes) -> None:
        """The description is a line's number, and then the file and the function, each ending with a zero."""
        line = max(int.from_bytes(description[:4], "little", signed=True), 0)
        file, function, _ = description[4:].decode("utf-32-le", "surrogatepass").split("\0", 2)
        self._stacks[stack] = Frame(sys.intern(file), line, sys.intern(function)), caller

    def frames(self, stack: int) -> list[Frame]:
        """Innermost first, without those of vgpu's own code, or Python 3.12's between C and Python."""
        frames = []
        while stack in self._stacks:
            frame, stack = self._stacks[stack]
            if not frame.file.startswith((_OWN_FOLDER, "<shim>")):
                frames.append(frame)
        return frames
