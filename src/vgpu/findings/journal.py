"""The journal: a file in memory to which a run's device processes append entries, and which its owner reads.

An entry is a line of JSON, and a writer's word on its own state is a line of plain words, so that a run with nothing to
report need not import json. The owner holds a lock on byte 0 for as long as it will read more, and each writer that has
joined holds one on a byte of its own, so either can tell when the other has gone.
"""

from __future__ import annotations

import _socket  # `vgpu run` needs no more, and socket and threading would add a tenth to a brief run
import _thread
import contextlib
import os
import signal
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
        self._listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        self._listener.bind(f"\0vgpu-{name}")
        self._listener.listen(_socket.SOMAXCONN)
        self.address = f"{os.getpid()}:{self._descriptor}:{os.fstat(self._descriptor).st_ino}:{name}:{self._key}"
        self.was_joined = False
        self.departed: set[int] = set()  # the processes of the writers that have left
        self._position = 0
        self._entries: list[Entry] = []
        self._writers: dict[int, str] = {}  # the last word of each that has not left

    def addresses(self, inherited: Mapping[str, str]) -> str:
        """The value of JOURNAL_VARIABLE for the programs that report here."""
        return f"{self.address} {inherited.get(JOURNAL_VARIABLE, '')}".strip()

    def serve(self) -> None:
        """Hands the file to writers that cannot open it in /proc: those of other users and process namespaces."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _thread.start_new_thread(self._hand_out, ())
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _hand_out(self) -> None:
        while True:
            descriptor, _ = self._listener._accept()  # type: ignore[attr-defined]
            import socket

            connection = socket.socket(fileno=descriptor)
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
        for line in whole.decode().splitlines():
            if line.startswith("{"):
                import json

                self._entries.append(json.loads(line))
            else:
                state, writer, process = line.split()
                self._note_state(state, int(writer), int(process))

    def _note_state(self, state: str, writer: int, process: int) -> None:
        self.was_joined = True
        if state in ("running", "ending"):
            self._writers[writer] = state
        elif state == "left":
            self._writers.pop(writer, None)
            self.departed.add(process)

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
    import socket

    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(f"\0vgpu-{name}")
        connection.send(key.encode())
        return next(iter(socket.recv_fds(connection, 1, 1)[1]), None)
    return None


class Writer:
    """Appends to the innermost journal that is still being read."""

    def __init__(self, addresses: str) -> None:
        self._outer = addresses.split()
        self._descriptor: int | None = None
        self._number = 1 + int.from_bytes(os.urandom(6), "little")
        self._joined: int | None = None
        self._lock = _thread.allocate_lock()

    def append(self, entry: Mapping[str, object]) -> bool:
        """Says whether anyone will read it."""
        import json

        return self._append_line(json.dumps(entry).encode() + b"\n")

    def _append_line(self, line: bytes) -> bool:
        with self._lock:
            while self._descriptor is not None or self._outer:
                if self._descriptor is None:
                    self._descriptor = _open(self._outer.pop(0))
                    continue
                os.write(self._descriptor, line)
                if is_locked(self._descriptor, _OWNER_BYTE):  # its owner unlocks before it reads for the last time
                    return True
                self._descriptor = None
            return False

    def join(self) -> None:
        """From now on the owner waits for `leave`, and takes an end without it for a failure."""
        if self._append_line(self._word("joining")) and self._descriptor is not None:
            lock(self._descriptor, self._number)
            self._joined = self._descriptor
            self._tell("running")

    def announce_end(self) -> None:
        self._tell("ending")

    def leave(self) -> None:
        self._tell("left")

    def _tell(self, state: str) -> None:
        if self._joined is not None:
            os.write(self._joined, self._word(state))

    def _word(self, state: str) -> bytes:
        return f"{state} {self._number} {os.getpid()}\n".encode()
