"""Messages between the ranks of a communicator. They are delivered at once, whether or not anyone is waiting."""

from __future__ import annotations

import contextlib
import enum
import hashlib
import os
import socket
import struct
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Protocol

from vgpu.device.host import CallSite
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.findings.records import Cause

RETRY_SECONDS = 0.01
PROBE_SECONDS = 0.25
_DEADLOCK = "ranks wait for each other in a circle"
_HEADER = struct.Struct("<iB")  # the sender's rank and the channel; then what the sender is doing, as text


class Channel(enum.IntEnum):
    """Messages are in order within each."""

    COLLECTIVE = 0
    POINT_TO_POINT = 1
    SPLIT = 2
    READY = 3  # a receive has begun. These are only counted
    PROBE = 4  # this and the next go to the `Watcher`
    DEADLOCK = 5


class Closed(Exception):
    """This rank's communicator has been aborted."""


@dataclass
class Wait:
    mailbox: Mailbox
    peer: int
    channel: Channel
    number: int  # of the message that ends it, counting from 1
    site: CallSite
    is_given_up: bool = False
    name: str = field(default_factory=lambda: os.urandom(8).hex())
    began: float = field(default_factory=time.monotonic)

    @property
    def is_send(self) -> bool:
        """A card may buffer a send, so the program can go on without this wait."""
        return self.channel is Channel.READY


class Watcher(Protocol):
    def waiting(self, wait: Wait) -> contextlib.AbstractContextManager[None]: ...

    def still_waiting(self, wait: Wait) -> None: ...

    def told(self, mailbox: Mailbox, sender: int, channel: Channel, data: bytes) -> None:
        """On a thread of its own."""


class Mailbox:
    """One rank's end. Only those who know the communicator's secret can reach it."""

    def __init__(self, secret: bytes, rank: int, watcher: Watcher) -> None:
        self.secret = secret
        self.rank = rank
        self.failure = ""
        self.sent: Counter[tuple[int, int]] = Counter()  # like the next, by peer and channel
        self._arrived: Counter[tuple[int, int]] = Counter()
        self._ended_sends: Counter[int] = Counter()
        self._watcher = watcher
        self._is_deadlocked = False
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
        if channel >= Channel.PROBE:
            told = self, sender, Channel(channel), data
            return threading.Thread(target=self._watcher.told, args=told, daemon=True).start()
        with self._arrival:
            self._arrived[sender, channel] += 1
            if channel != Channel.READY:
                self._messages[sender, channel].append((doing, data))
            self._arrival.notify_all()

    def _connection(self, peer: int, retries: bool) -> Connection:
        while peer not in self._outgoing:
            try:
                self._outgoing[peer] = Client(self._address(peer), "AF_UNIX", authkey=self.secret)
            except ConnectionRefusedError:  # it has not joined yet, or has left
                if peer in self._gone or not retries:
                    raise
                if self._closed.wait(RETRY_SECONDS):
                    raise Closed from None
        return self._outgoing[peer]

    def _post(self, peer: int, channel: Channel, doing: str, data: bytes, retries: bool = True) -> None:
        with self._sending:
            self.sent[peer, channel] += 1
            if peer == self.rank:
                return self._deliver(peer, channel, doing, data)
            connection = self._connection(peer, retries)
            connection.send_bytes(_HEADER.pack(self.rank, channel) + doing.encode())
            connection.send_bytes(data)

    def send(self, peer: int, channel: Channel, doing: str, data: bytes) -> None:
        try:
            self._post(peer, channel, doing, data)
        except (OSError, EOFError):
            raise self._failed(f"rank {peer} left before {doing}") from None

    def tell(self, peer: int, channel: Channel, data: bytes = b"") -> None:
        """It does not matter if the peer has left."""
        with contextlib.suppress(OSError, EOFError):
            self._post(peer, channel, "", data, retries=channel is Channel.READY)

    def receive(self, peer: int, channel: Channel, doing: str, site: CallSite) -> bytes:
        with self._arrival:
            waiting, number = self._messages[peer, channel], self._arrived[peer, channel] + 1
        if not waiting:
            self._wait(Wait(self, peer, channel, number, site), lambda: bool(waiting))
        if not waiting:
            raise self._failed(f"rank {peer} left before {doing}")
        theirs, data = waiting.popleft()
        if theirs != doing:
            raise self._failed(f"rank {self.rank} called {doing}, but rank {peer} called {theirs}")
        return data

    def end_send(self, peer: int, site: CallSite, waits: bool) -> None:
        """If it `waits`, the oldest unended send to the peer ends only once its receive has begun."""
        number = self._ended_sends[peer] = self._ended_sends[peer] + 1
        if waits:
            wait = Wait(self, peer, Channel.READY, number, site)
            self._wait(wait, lambda: self._arrived[peer, Channel.READY] >= number)

    def _wait(self, wait: Wait, has_come: Callable[[], bool]) -> None:
        def is_over() -> bool:
            is_hopeless = wait.peer in self._gone or self._closed.is_set() or self._is_deadlocked
            return has_come() or is_hopeless or wait.is_given_up

        with self._watcher.waiting(wait):
            while not self._sleep_until(is_over):
                self._watcher.still_waiting(wait)
        if self._is_deadlocked and not has_come():
            raise DeviceError(Status.LAUNCH_TIMEOUT, self.failure)

    def _sleep_until(self, is_over: Callable[[], bool]) -> bool:
        with self._arrival:
            return self._arrival.wait_for(is_over, PROBE_SECONDS)

    def give_up(self, wait: Wait) -> None:
        with self._arrival:
            wait.is_given_up = True
            self._arrival.notify_all()

    def stop_for_deadlock(self) -> None:
        """Its peers are told first, since the program may end as soon as its wait does."""
        with self._arrival:
            if self.failure == _DEADLOCK:
                return
            self.failure = _DEADLOCK
            peers = {peer for peer, _ in (*list(self.sent), *self._arrived)}
        for peer in peers:
            self.tell(peer, Channel.DEADLOCK)
        with self._arrival:
            self._is_deadlocked = True
            self._arrival.notify_all()

    def _failed(self, reason: str) -> Exception:
        if self._closed.is_set():
            return Closed()
        if self.failure == _DEADLOCK:
            return DeviceError(Status.LAUNCH_TIMEOUT, self.failure)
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
