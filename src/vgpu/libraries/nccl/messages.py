"""Messages between the ranks of a communicator. Sending never waits for the matching receive."""

from __future__ import annotations

import contextlib
import enum
import hashlib
import socket
import struct
import threading
from collections import defaultdict, deque
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener

from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.findings.records import Cause

RETRY_SECONDS = 0.01
_HEADER = struct.Struct("<iB")  # the sender's rank and the channel; then what the sender is doing, as text


class Channel(enum.IntEnum):
    """Messages are in order within each."""

    COLLECTIVE = 0
    POINT_TO_POINT = 1
    SPLIT = 2


class Closed(Exception):
    """This rank's communicator has been aborted."""


class Mailbox:
    """One rank's end. Only those who know the communicator's secret can reach it."""

    def __init__(self, secret: bytes, rank: int) -> None:
        self.secret = secret
        self.rank = rank
        self.failure = ""
        self._closed = threading.Event()
        self._arrival = threading.Condition()
        self._messages: dict[tuple[int, int], deque[tuple[str, bytes]]] = defaultdict(deque)
        self._gone: set[int] = set()
        self._outgoing: dict[int, Connection] = {}
        self._sending = threading.Lock()
        try:
            self._listener = Listener(self._address(rank), "AF_UNIX", backlog=64, authkey=secret)
        except OSError:
            raise DeviceError(Status.INVALID_VALUE, f"rank {rank} has joined already", tell_user=True) from None
        threading.Thread(target=self._accept, daemon=True).start()

    def _address(self, rank: int) -> str:
        return f"\0vgpu-nccl-{hashlib.sha256(self.secret).hexdigest()[:32]}-{rank}"

    def _accept(self) -> None:
        with self._listener:
            while not self._closed.is_set():
                with contextlib.suppress(AuthenticationError, EOFError, ConnectionError):
                    threading.Thread(target=self._collect, args=[self._listener.accept()], daemon=True).start()

    def _collect(self, connection: Connection) -> None:
        sender = -1
        with connection, contextlib.suppress(EOFError, OSError):
            while True:
                header = connection.recv_bytes()
                sender, channel = _HEADER.unpack_from(header)
                self._deliver(sender, channel, header[_HEADER.size :].decode(), connection.recv_bytes())
        with self._arrival:
            self._gone.add(sender)
            self._arrival.notify_all()

    def _deliver(self, sender: int, channel: int, doing: str, data: bytes) -> None:
        with self._arrival:
            self._messages[sender, channel].append((doing, data))
            self._arrival.notify_all()

    def _connection(self, peer: int) -> Connection:
        while peer not in self._outgoing:
            try:
                self._outgoing[peer] = Client(self._address(peer), "AF_UNIX", authkey=self.secret)
            except ConnectionRefusedError:  # it has not joined yet, or has left
                if peer in self._gone:
                    raise
                if self._closed.wait(RETRY_SECONDS):
                    raise Closed from None
        return self._outgoing[peer]

    def send(self, peer: int, channel: Channel, doing: str, data: bytes) -> None:
        if peer == self.rank:
            return self._deliver(peer, channel, doing, data)
        try:
            with self._sending:
                connection = self._connection(peer)
                connection.send_bytes(_HEADER.pack(self.rank, channel) + doing.encode())
                connection.send_bytes(data)
        except (OSError, EOFError):
            raise self._failed(f"rank {peer} left before {doing}") from None

    def receive(self, peer: int, channel: Channel, doing: str) -> bytes:
        with self._arrival:
            waiting = self._messages[peer, channel]
            self._arrival.wait_for(lambda: waiting or peer in self._gone or self._closed.is_set())
            if not waiting:
                raise self._failed(f"rank {peer} left before {doing}")
            theirs, data = waiting.popleft()
        if theirs != doing:
            raise self._failed(f"rank {self.rank} called {doing}, but rank {peer} called {theirs}")
        return data

    def _failed(self, reason: str) -> Exception:
        if self._closed.is_set():
            return Closed()
        self.failure = reason
        return NotDone(Status.LAUNCH_FAILURE, reason, Cause.STUCK)

    def close(self) -> None:
        self._closed.set()
        with self._arrival:
            self._arrival.notify_all()
        with socket.socket(socket.AF_UNIX) as waker, contextlib.suppress(OSError):
            waker.connect(self._address(self.rank))
        with self._sending:
            for connection in self._outgoing.values():
                connection.close()
