"""Which parent a run's programs ask.

`time` counts only a command's descendants, and the shared parent's children are none of the run's. So a run has a
parent of its own, unless it is expected to be so brief that starting a device process would be most of it.
"""

import os
import time
from collections.abc import Sequence

from vgpu.resident import places
from vgpu.resident.history import History
from vgpu.settings import Settings

BRIEF_SECONDS = 0.5


def _outside_socket() -> str:
    """That of the run or shell around this process, or else the shared one."""
    inherited = os.environ.get(places.SOCKET_VARIABLE)
    return inherited if inherited and not places.is_abandoned(inherited) else places.shared_socket()


def _own_socket(settings: Settings) -> str:
    return "" if settings.resident == "off" else places.new_run_socket()


def variables_for_exec(settings: Settings) -> dict[str, str]:
    """For a program that takes this process's place, and so owns the run."""
    return {places.SOCKET_VARIABLE: _own_socket(settings)}


def variables_without_run(settings: Settings) -> dict[str, str]:
    """For programs that start after this process has ended."""
    return {places.SOCKET_VARIABLE: _outside_socket() if settings.resident in ("auto", "always") else ""}


class Choice:
    """For a run that this process waits for."""

    def __init__(self, command: Sequence[str], settings: Settings, may_share: bool) -> None:
        self._history = History(command, settings) if settings.resident == "auto" else None
        self._began = time.monotonic()
        shares = may_share and (self._history.was_brief if self._history else settings.resident == "always")
        self._own = "" if shares else _own_socket(settings)
        self.variables = {places.SOCKET_VARIABLE: _outside_socket() if shares else self._own}

    def finish(self, is_typical: bool) -> int:
        """Gives the process of the run's own parent, or 0. A run that failed says nothing about the next one's time."""
        if self._history:
            self._history.note(is_typical and time.monotonic() - self._began < BRIEF_SECONDS)
        if not self._own:
            return 0
        parent = places.parent_at(self._own)
        places.remove(self._own)
        return max(parent, 0)
