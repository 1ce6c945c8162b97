"""Finds ranks that wait for each other in a circle, in one program or in several.

A rank that has waited for a while sends a probe to the rank that it waits for. If that one is held up by a wait of its
own, it passes the probe on. A probe that comes back has gone round a deadlock.
"""

from __future__ import annotations

import json
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from vgpu.findings.finding import Finding, Frame, Location
from vgpu.findings.records import Cause
from vgpu.libraries.nccl.messages import Channel, Mailbox, Wait

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system import System
    from vgpu.device.work.streams import Mark

# A card may let a send go on, so we must not hang on one whose receiver waits for something that we cannot see.
PATIENCE_SECONDS = 10.0
_ADVICE = (
    "Put sends and receives that depend on each other between ncclGroupStart and ncclGroupEnd, "
    "and make collective calls in the same order on every rank."
)


class Progress:
    """What a rank's next message has to wait for. Its operations run in order."""

    def __init__(self) -> None:
        self._unfinished: deque[Mark] = deque()
        self.is_in_graph = False  # so it may have operations that we do not know of

    def submitted(self, mark: Mark) -> None:
        while self._unfinished and self._unfinished[0].reached:
            self._unfinished.popleft()
        self._unfinished.append(mark)

    def depends_on(self) -> int | None:
        """The thread of its oldest operation's stream. With none, any thread of the program may yet make a call."""
        oldest = next((mark for mark in list(self._unfinished) if not mark.reached), None)
        return oldest.stream.thread_id if oldest and not self.is_in_graph else None


class _Stop(NamedTuple):
    """A wait that a probe has passed."""

    name: str
    is_send: bool
    role: str
    stack: list[tuple[str, int, str]]  # only on the second round, since finding source lines is slow


class Deadlocks:
    """Of one program's communicators. It implements `messages.Watcher`."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.sends_wait = "deadlock" in system.settings.kinds
        self.excused: set[CallSite] = set()  # sends that have had to go on once, and would again in a loop
        self.ranks: dict[Mailbox, Progress] = {}
        self._waits: dict[int, Wait] = {}  # by thread

    @contextmanager
    def waiting(self, wait: Wait) -> Iterator[None]:
        self._waits[threading.get_ident()] = wait
        try:
            yield
        finally:
            del self._waits[threading.get_ident()]

    def still_waiting(self, wait: Wait) -> None:
        if wait.is_send and time.monotonic() - wait.began > PATIENCE_SECONDS:
            self._excuse(wait)
        else:
            self._pass_on(wait, [], with_lines=False)

    def told(self, mailbox: Mailbox, sender: int, channel: Channel, data: bytes) -> None:
        if channel is Channel.DEADLOCK:
            return self._stop_all()
        awaited, number, stops, with_lines = json.loads(data)
        path, wait = [_Stop(*each) for each in stops], self._holding_up(mailbox)
        if not wait or mailbox.sent[sender, awaited] >= number:  # the message is on its way
            return
        if wait.name == path[0].name:
            self._came_back(wait, path, with_lines)
        elif all(stop.name != wait.name for stop in path):
            self._pass_on(wait, path, with_lines)

    def _excuse(self, send: Wait) -> None:
        self.excused.add(send.site)
        send.mailbox.give_up(send)

    def _holding_up(self, mailbox: Mailbox) -> Wait | None:
        progress, seen = self.ranks.get(mailbox), set()
        thread = progress.depends_on() if progress else None
        while thread and thread not in seen:
            if wait := self._waits.get(thread):
                return wait
            seen.add(thread)
            stream, position = self._system.all_streams.awaited.get(thread, (None, 0))
            thread = stream.thread_id if stream and stream.completed < position else None
        return None

    def _pass_on(self, wait: Wait, path: list[_Stop], with_lines: bool) -> None:
        stack = list(self._system.symbols.location("", wait.site).stack) if with_lines else []
        role = f"rank {wait.mailbox.rank} waits for rank {wait.peer} in {wait.site.call}"
        stops = [*path, _Stop(wait.name, wait.is_send, role, list(stack))]
        wait.mailbox.tell(wait.peer, Channel.PROBE, json.dumps([wait.channel, wait.number, stops, with_lines]).encode())

    def _came_back(self, wait: Wait, path: list[_Stop], with_lines: bool) -> None:
        """One of the circle reports it: a send if there is one, since that can then go on."""
        if wait.is_given_up or min(path, key=lambda stop: (not stop.is_send, stop.name)).name != wait.name:
            return
        if not with_lines:
            return self._pass_on(wait, [], with_lines=True)
        self._report(path, wait.is_send)
        if wait.is_send:
            self._excuse(wait)
        else:
            self._stop_all()

    def _report(self, path: list[_Stop], is_latent: bool) -> None:
        findings = self._system.findings
        locations = [Location(stop.role, [Frame(*frame) for frame in stop.stack]) for stop in path]
        locations.sort(key=lambda location: location.role)
        message = "NCCL's ranks wait for each other in a circle."
        if is_latent:
            message += " A small send may get through on a card, but any send may wait for its receive."
        if "deadlock" in findings.kinds:
            findings.add(Finding("deadlock", message, None, locations, own_fix=_ADVICE))
        else:
            findings.add_not_run(Cause.STUCK, f"{message}\n  {_ADVICE}", locations=locations)

    def _stop_all(self) -> None:
        """A rank whose GPU has failed sends nothing more, so everyone that it knows must stop waiting too."""
        for mailbox in list(self.ranks):
            mailbox.stop_for_deadlock()
