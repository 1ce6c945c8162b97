"""Device memory on disk: one unnamed sparse file, which goes with the process."""

import ctypes
import os
import tempfile

from vgpu.alignment import align_up
from vgpu.device.memory.address_space import AddressSpace, Backing, Zone
from vgpu.device.sizes import PAGE

_LARGEST_FILE = 1 << 43  # ext4 stops at twice this
_PUNCH_HOLE = 0x1 | 0x2  # and keep the size

_libc = ctypes.CDLL(None, use_errno=True)
_libc.fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


class SpillFile:
    def __init__(self, space: AddressSpace, folder: str) -> None:
        """Raises OSError where the folder cannot hold such a file."""
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            self._punch_hole(file.fileno(), 0, PAGE)
            self.backing = Backing(0, os.dup(file.fileno()))
        self._space = space
        self._offsets = Zone(0, _LARGEST_FILE)

    @property
    def written_bytes(self) -> int:
        return os.fstat(self.backing.descriptor).st_blocks * 512

    def attach(self, address: int, size: int) -> int:
        """Puts the file under these addresses, and returns where in the file they are."""
        size = align_up(size, PAGE)
        offset = self._offsets.take(size, PAGE)
        if offset + size > self.backing.size:
            os.ftruncate(self.backing.descriptor, offset + size)
            self.backing.size = offset + size
        self._space.attach(address, size, self.backing, offset)
        return offset

    def discard(self, offset: int, size: int) -> None:
        self._punch_hole(self.backing.descriptor, offset, size)

    def detach(self, address: int, size: int, offset: int) -> None:
        size = align_up(size, PAGE)
        self._space.detach(address, size)
        self.discard(offset, size)
        self._offsets.give_back(offset, size)

    @staticmethod
    def _punch_hole(descriptor: int, offset: int, size: int) -> None:
        if _libc.fallocate(descriptor, _PUNCH_HOLE, offset, size):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
