"""The journal: a file in memory to which a run's device processes append entries, and which its owner reads.

An entry is a line of JSON. The owner holds a lock on byte 0 for as long as it will read more, and each writer that has
joined holds one on a byte of its own, so either can tell when the other has gone.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import threading
import time
from collections.abc import Mapping
from typing import Any

from vgpu.findings.records import NOT_RUN, Cause
from vgpu.machine.locks import is_locked, lock, unlock
from vgpu.memfd import memfd_create

JOURNAL_VARIABLE = "VGPU_JOURNAL"  # addresses, the innermost run's first

Entry = dict[str, Any]

_OWNER_BYTE = 0
_FOR_WRITING = os.O_WRONLY | os.O_APPEND
_ANSWER_SECONDS = 10.0
_NOTICE_SECONDS = 2.0  # in which a device process notices that its program has ended
_POLL_SECONDS = 0.005
_KILLED = "a device process was killed, so its work was not finished. The machine may be out of memory."


def not_run_entry(cause: Cause, message: str) -> Entry:
    """For what only the journal's owner can know. It has not been printed."""
    fields = {"kind": NOT_RUN, "message": message, "kernel": None, "cause": cause.value, "call": None, "count": 1}
    return {**fields, "locations": [], "id": os.urandom(8).hex(), "printed_on": None}


class Journal:
    """The owner's end."""

    def __init__(self) -> None:
        self._descriptor = memfd_create("vgpu-journal")
        lock(self._descriptor, _OWNER_BYTE)
        name, self._key = os.urandom(8).hex(), os.urandom(16).hex()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(f"\0vgpu-{name}")
        self._listener.listen(socket.SOMAXCONN)
        self.address = f"{os.getpid()}:{self._descriptor}:{os.fstat(self._descriptor).st_ino}:{name}:{self._key}"
        self.was_joined = False
        self._position = 0
        self._entries: list[Entry] = []
        self._writers: dict[int, str] = {}  # the last word of each that has not left

    def addresses(self, inherited: Mapping[str, str]) -> str:
        """The value of JOURNAL_VARIABLE for the programs that report here."""
        return f"{self.address} {inherited.get(JOURNAL_VARIABLE, '')}".strip()

    def serve(self) -> None:
        """Hands the file to writers that cannot open it in /proc: those of other users and process namespaces."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        threading.Thread(target=self._hand_out, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _hand_out(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            with connection, contextlib.suppress(OSError):
                connection.settimeout(1.0)
                if connection.recv(len(self._key)) == self._key.encode():
                    opening = os.open(f"/proc/self/fd/{self._descriptor}", _FOR_WRITING)
                    with open(opening, "ab"):
                        socket.send_fds(connection, [b"."], [opening])

    def _read(self) -> None:
        size = os.fstat(self._descriptor).st_size - self._position
        whole, end, _ = os.pread(self._descriptor, size, self._position).rpartition(b"\n")
        self._position += len(whole + end)
        for entry in map(json.loads, whole.splitlines()):
            if "writer" not in entry:
                self._entries.append(entry)
            elif entry["state"] == "left":
                self.was_joined = True
                self._writers.pop(entry["writer"], None)
            else:
                self._writers[entry["writer"]] = entry["state"]

    def take(self) -> list[Entry]:
        """The entries since the last call."""
        self._read()
        entries, self._entries = self._entries, []
        return entries

    def _wait_for_writers(self) -> int:
        """Lets those whose programs have ended say their last. Gives the number that died without leaving."""
        deadline = time.monotonic() + _NOTICE_SECONDS
        while True:
            self._read()
            alive = [state for writer, state in self._writers.items() if is_locked(self._descriptor, writer)]
            if not alive or (time.monotonic() > deadline and "ending" not in alive):
                break
            time.sleep(_POLL_SECONDS)
        dead = [writer for writer in self._writers if not is_locked(self._descriptor, writer)]
        self._read()
        return sum(self._writers.pop(writer, None) is not None for writer in dead)

    def close(self, wait: bool = True) -> list[Entry]:
        """Gives the last entries. Later ones go to the run around this one, if there is any."""
        killed = self._wait_for_writers() if wait else 0
        unlock(self._descriptor, _OWNER_BYTE)
        entries = self.take()
        return [*entries, not_run_entry(Cause.HOST, _KILLED)] if killed else entries


def _open(address: str) -> int | None:
    """/proc is out of reach in another process namespace, and the socket in another network namespace."""
    process, number, inode, name, key = address.split(":")
    path = f"/proc/{process}/fd/{number}"
    with contextlib.suppress(OSError):
        if os.stat(path).st_ino == int(inode) and os.readlink(path).startswith("/memfd:vgpu-journal"):
            return os.open(path, _FOR_WRITING)
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(f"\0vgpu-{name}")
        connection.send(key.encode())
        return next(iter(socket.recv_fds(connection, 1, 1)[1]), None)
    return None


def _write(descriptor: int, entry: Mapping[str, object]) -> None:
    os.write(descriptor, json.dumps(entry).encode() + b"\n")


class Writer:
    """Appends to the innermost journal that is still being read."""

    def __init__(self, addresses: str) -> None:
        self._outer = addresses.split()
        self._descriptor: int | None = None
        self._number = 1 + int.from_bytes(os.urandom(6), "little")
        self._joined: int | None = None
        self._lock = threading.Lock()

    def append(self, entry: Mapping[str, object]) -> bool:
        """Says whether anyone will read it."""
        with self._lock:
            while self._descriptor is not None or self._outer:
                if self._descriptor is None:
                    self._descriptor = _open(self._outer.pop(0))
                    continue
                _write(self._descriptor, entry)
                if is_locked(self._descriptor, _OWNER_BYTE):  # its owner unlocks before it reads for the last time
                    return True
                self._descriptor = None
            return False

    def join(self) -> None:
        """From now on the owner waits for `leave`, and takes an end without it for a failure."""
        if self.append({"writer": self._number, "state": "left"}) and self._descriptor is not None:
            lock(self._descriptor, self._number)
            self._joined = self._descriptor
            self._tell("running")

    def announce_end(self) -> None:
        self._tell("ending")

    def leave(self) -> None:
        self._tell("left")

    def _tell(self, state: str) -> None:
        if self._joined is not None:
            _write(self._joined, {"writer": self._number, "state": state})
