"""Compiled code on disk. It is only ever a shortcut: whatever goes wrong with it, we compile again."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import marshal
import os
import pickle
import sys
import threading
import time
from typing import TypeVar

from vgpu.paths import cache_folder

T = TypeVar("T")
DEFAULT_LIMIT_MB = 1024
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
STOCK = os.path.join(_PACKAGE, "stock.bin")
_CHECK_BYTES = 16
_DAY = 24 * 3600

fingerprinted: set[str] = set()  # a process that lives on must notice a change in these folders


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@functools.cache
def fingerprint(*folders: str) -> str:
    """Of the source and data in these of our folders, so that an edit or upgrade leaves old entries unused."""
    hasher = hashlib.blake2b(sys.version.encode(), digest_size=16)
    fingerprinted.update(folders)
    for folder in folders:
        for root, children, names in os.walk(os.path.join(_PACKAGE, folder)):
            children[:] = sorted(child for child in children if child != "__pycache__")
            for name in sorted(names):
                with open(os.path.join(root, name), "rb") as file:
                    hasher.update(os.fsencode(name) + file.read())
    return hasher.hexdigest()


def entry_for(key: str, value: object) -> bytes:
    payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return _checksum(key, payload) + payload


def value_in(entry: bytes, key: str, kind: type[T]) -> T | None:
    check, payload = entry[:_CHECK_BYTES], entry[_CHECK_BYTES:]
    value = pickle.loads(payload) if entry and check == _checksum(key, payload) else None
    return value if isinstance(value, kind) else None


def read_stock(path: str) -> dict[str, bytes]:
    """Entries that were made when vgpu was installed. After an edit, or on another processor, no key finds them."""
    try:
        with open(path, "rb") as file:
            entries = marshal.loads(file.read())
    except (OSError, EOFError, ValueError, TypeError):
        return {}
    return entries if isinstance(entries, dict) else {}


class Cache:
    def __init__(self) -> None:
        self._folder = cache_folder("code")
        limit = os.environ.get("VGPU_CACHE_MB", "")
        self._limit = (int(limit) if limit.isdecimal() else DEFAULT_LIMIT_MB) << 20
        self._stock = read_stock(STOCK)

    def get(self, key: str, kind: type[T]) -> T | None:
        stocked = value_in(self._stock.get(key, b""), key, kind)
        return value_in(self._read(key), key, kind) if stocked is None else stocked

    def _read(self, key: str) -> bytes:
        path = os.path.join(self._folder, key)
        try:
            with open(path, "rb") as file:
                entry = file.read()
                is_old = os.fstat(file.fileno()).st_mtime < time.time() - _DAY
        except OSError:
            return b""
        if is_old:
            with contextlib.suppress(OSError):
                os.utime(path)
        return entry

    def put(self, key: str, value: object) -> None:
        entry = entry_for(key, value)
        partial = os.path.join(self._folder, f"{key}.{os.getpid()}.{threading.get_ident()}")
        try:
            with open(partial, "wb") as file:
                file.write(entry)
            os.replace(partial, os.path.join(self._folder, key))
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(partial)
        # By chance, so that many short processes that each write a little still trim: on average, each time that
        # a sixteenth of the limit has been written.
        draw = int.from_bytes(entry[:4]) / 2**32
        if draw * self._limit < 16 * len(entry):
            self.trim()

    def trim(self) -> None:
        """Removes the entries used longest ago, and what killed writers left, until the rest fits the limit."""
        entries = []
        with contextlib.suppress(OSError):
            for entry in os.scandir(self._folder):
                with contextlib.suppress(OSError):
                    entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._limit * 3 // 4:
                with contextlib.suppress(OSError):
                    os.unlink(path)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.blake2b(key.encode() + payload, digest_size=_CHECK_BYTES).digest()
