"""The debugger at a prompt, and in batch mode."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vgpu.debugger.front.commands import COMMANDS, Console, Quit, find_command
from vgpu.debugger.front.program import Target
from vgpu.debugger.front.running import announce
from vgpu.debugger.front.session import Session
from vgpu.debugger.messages import DebuggerError

_FINDING_STATUS = 66


class Ending(NamedTuple):
    asked: int | None  # by `quit`
    errors: list[bool]  # for each of the commands that it began with, whether it failed
    program: int  # the program's status; if it was cut short, what a finding makes it, or else 0


@contextlib.contextmanager
def _interrupts() -> Iterator[int]:
    """Gives a pipe that gets a byte for each Ctrl-C, so that none cuts a message in two."""
    reading, writing = os.pipe()
    before = signal.signal(signal.SIGINT, lambda *_: os.write(writing, b"\0"))
    try:
        yield reading
    finally:
        signal.signal(signal.SIGINT, before)
        os.close(reading)
        os.close(writing)


class Terminal:
    def __init__(self, target: Target, prompt: str, is_silent: bool = False) -> None:
        self._session = Session(target)
        self._console = Console(self._session, lambda text: None if is_silent else print(text, flush=True), self._wait)
        self._prompt = prompt
        self._interrupts = -1

    def run(self, commands: Sequence[str], is_batch: bool) -> Ending:
        asked, errors = None, []
        try:
            for line in commands:
                errors.append(not self._execute(line))
            if not is_batch:
                self._converse()
        except Quit as request:
            asked = request.status
        finally:
            self._session.kill()
        code = self._session.exit_code
        status = _FINDING_STATUS * self._session.has_finding if code is None else code if code >= 0 else 128 - code
        return Ending(asked, errors, status)

    def _execute(self, line: str) -> bool:
        with _interrupts() as self._interrupts:
            try:
                self._console.execute(line)
            except DebuggerError as error:
                print(error, file=sys.stderr, flush=True)
                return False
        return True

    def _wait(self, console: Console) -> None:
        session, is_first = self._session, True
        while not (event := session.wait([self._interrupts])):
            os.read(self._interrupts, 1)
            if not is_first:
                session.kill()
                raise DebuggerError("The program was killed.")
            is_first = False
            session.interrupt()
            print("\nStopping at the next device code. Ctrl-C again kills the program.", file=sys.stderr, flush=True)
        announce(console, event)

    def _converse(self) -> None:
        read, repeated = _reader(), ""

        def lines() -> Iterator[str]:
            with contextlib.suppress(EOFError, KeyboardInterrupt):
                while True:
                    yield read(">")

        while True:
            try:
                line = read(self._prompt).strip() or repeated
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            self._console.lines = lines()
            repeated = line if self._execute(line) and _repeats(line) else ""


def _repeats(line: str) -> bool:
    return bool(line) and not line.startswith("#") and find_command(line)[0].repeats


def _reader() -> Callable[[str], str]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return input
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter

    completer = WordCompleter(sorted(COMMANDS), sentence=True)
    return PromptSession[str](completer=completer, complete_while_typing=False, reserve_space_for_menu=0).prompt
