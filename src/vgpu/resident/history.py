"""Which commands were brief when they last ran. It is a small table in the cache, where new entries replace old."""

import contextlib
import os
import stat
import zlib
from collections.abc import Sequence

from vgpu.paths import cache_folder

_SLOTS = 4096
_ENTRY_BYTES = 8


def _identity(word: str) -> object:
    try:
        status = os.stat(word)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else status.st_ino


class History:
    """Of one command. Another folder, other settings or a change to a file that it names make it another."""

    def __init__(self, command: Sequence[str], settings: object) -> None:
        text = ascii((command, settings, [_identity(word) for word in (".", *command)])).encode()
        self._entry = (zlib.crc32(text) << 32 | zlib.adler32(text)).to_bytes(_ENTRY_BYTES)
        self._offset = zlib.crc32(text) % _SLOTS * _ENTRY_BYTES
        self._path = os.path.join(cache_folder(), "brief-commands")
        self.was_brief = False
        with contextlib.suppress(OSError), open(self._path, "rb", buffering=0) as table:
            self.was_brief = os.pread(table.fileno(), _ENTRY_BYTES, self._offset) == self._entry

    def note(self, is_brief: bool) -> None:
        if is_brief != self.was_brief:
            entry = self._entry if is_brief else bytes(_ENTRY_BYTES)
            with contextlib.suppress(OSError), open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "wb") as table:
                os.pwrite(table.fileno(), entry, self._offset)
