"""Errors that the program never read: a refused launch, copy or fill (`api-misuse`), and an aborted kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.host import Trait
from vgpu.device.status import Status
from vgpu.findings.finding import Finding
from vgpu.messages import say

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system import System

_CAPTURE_ERRORS = range(Status.CAPTURE_UNSUPPORTED, Status.CAPTURE_WRONG_THREAD + 1)  # the capture's end gives one too


class _Refusal:
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason
        self.times = 0
        self.discarded = False  # the call's result cannot have been seen, as with <<<...>>>


class Refusals:
    """A status that a call returned may have been compared in silence, so only `--check` takes that for unread."""

    def __init__(self) -> None:
        self._unread: dict[int, dict[CallSite, _Refusal]] = {}  # by thread, the latest last
        self.aborts: list[tuple[Status, Finding]] = []

    def add(self, site: CallSite, status: int, reason: str) -> None:
        if Trait.WORK in site.traits and status not in _CAPTURE_ERRORS:
            unread = self._unread.setdefault(site.thread, {})
            unread[site] = unread.pop(site, _Refusal(status, reason))
            unread[site].times += 1

    def result_discarded(self, thread: int, status: int) -> None:
        latest = next(reversed(self._unread.get(thread, {}).values()), None)
        if latest and latest.status == status:
            latest.discarded = True

    def last_error_read(self, thread: int) -> None:
        self._unread.pop(thread, None)
        self._excuse_aborts(None)

    def status_described(self, thread: int, status: int) -> None:
        """A program that asks for a status's name has seen it."""
        if unread := self._unread.get(thread):
            self._unread[thread] = {site: each for site, each in unread.items() if each.status != status}
        self._excuse_aborts(status)

    def _excuse_aborts(self, seen: int | None) -> None:
        for status, finding in self._take_aborts():
            if seen not in (None, status):
                self.aborts.append((status, finding))
            elif status != Status.ASSERT:  # which has printed the card's own message
                say(finding.describe())

    def _take_aborts(self) -> list[tuple[Status, Finding]]:
        taken = list(self.aborts)
        del self.aborts[: len(taken)]
        return taken

    def report(self, system: System) -> None:
        """For when the program can no longer read them."""
        for _, finding in self._take_aborts():
            system.findings.add(finding)
        threads, self._unread = self._unread, {}
        if "api-misuse" not in system.findings.kinds:
            return
        for site, refusal in (item for unread in threads.values() for item in unread.items()):
            if (refusal.discarded or system.settings.check) and site not in system.explained_calls:
                message = (
                    f"{site.call} was refused with status {refusal.status}, and the program never read the error.\n"
                    f"  The reason: {refusal.reason.rstrip('.')}."
                )
                finding = Finding("api-misuse", message, None, [system.symbols.location("refused", site)])
                system.findings.add(finding, refusal.times)
