"""Follows the findings of this process and of those that it starts, from inside a simulated program."""

import ctypes
import os

from vgpu import settings
from vgpu.findings.journal import JOURNAL_VARIABLE, Entry, Journal, Writer
from vgpu.findings.outcome import Outcome
from vgpu.findings.records import NOT_RUN, Record


class Watch:
    """Make it before this process first uses a GPU."""

    def __init__(self, measures_coverage: bool) -> None:
        if measures_coverage:
            os.environ.setdefault(settings.OPTIONS["coverage"].variable, os.devnull)  # only the journal is wanted
        self.settings = settings.from_environment()
        self._outer = Writer(os.environ.get(JOURNAL_VARIABLE, ""))  # a `vgpu run` around us, or xdist's controller
        self._journal = Journal()
        self._journal.serve()
        os.environ[JOURNAL_VARIABLE] = self._journal.addresses(os.environ)
        self._held: list[Entry] = []
        self._control = ctypes.CDLL("libvgpu-control.so.1")

    def take(self) -> Outcome:
        """All since the last call. The run around this one gets it too."""
        self._control.vgpuFinishWork()
        # The mark keeps xdist's controller from counting again what has failed a worker's test.
        return self._pass_on(self._journal.take(), taken=True)

    def take_expected(self) -> list[Record]:
        """The findings since the last call, which then fail nothing. Work that was not done still does."""
        self._control.vgpuFinishWork()
        entries = self._journal.take()
        self._held += [entry for entry in entries if entry.get("kind", NOT_RUN) == NOT_RUN and "repeats" not in entry]
        return list(Outcome.of(entries).findings)

    def forget_faults(self) -> None:
        self._control.vgpuForgetFaults()
        ctypes.CDLL(None).cudaGetLastError()  # one record serves CUDA and HIP

    def close(self) -> Outcome:
        """Gives what no test has taken. What is found later, as this process exits, decides its exit status."""
        self._control.vgpuFinishWork()
        return self._pass_on(self._journal.close(wait=False))

    def _pass_on(self, entries: list[Entry], **marks: bool) -> Outcome:
        entries, self._held = self._held + entries, []
        for entry in entries:
            self._outer.append({**entry, **marks})
        return Outcome.of(entry for entry in entries if "taken" not in entry)
