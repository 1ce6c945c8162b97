"""Objects of the program's whose lifetime graphs share."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING

from vgpu.device.status import DeviceError, require

if TYPE_CHECKING:
    from vgpu.device.host import Host


class UserObject:
    def __init__(self, host: Host, destructor: int, data: int, references: int) -> None:
        require(destructor and references > 0, "a user object needs a destructor and a reference")
        self._host = host
        self._destructor = destructor
        self._data = data
        self._references = references
        self._lock = threading.Lock()

    def retain(self, count: int) -> None:
        with self._lock:
            require(
                0 < count < 1 << 31 and self._references,
                "the count is 0 or too large, or the object has been destroyed",
            )
            self._references += count

    def release(self, count: int) -> None:
        with self._lock:
            require(0 < count <= self._references, f"the object has {self._references} references")
            self._references -= count
            if not self._references:
                threading.Thread(target=self._destroy, daemon=True).start()

    def _destroy(self) -> None:
        with contextlib.suppress(DeviceError):  # the program has ended
            self._host.call_back(self._destructor, self._data)
