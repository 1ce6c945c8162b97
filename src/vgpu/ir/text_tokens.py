"""Splits the IR's text into tokens. A line ends a statement, except inside an attribute, and `;` starts a comment."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import TypeVar

from vgpu.errors import InvalidCode

T = TypeVar("T")
END_OF_LINE, END_OF_TEXT = "the end of the line", "the end of the text"
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[-%$!]?\w+|\.\.|;.*|\S')
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|0|[1-9][0-9]*)")
_WIDTH = re.compile(r"i[0-9]{1,3}")


class Tokens:
    def __init__(self, text: str) -> None:
        self._tokens: list[tuple[str, int]] = []
        self._position = 0
        depth = line_number = 0
        for line_number, line in enumerate(text.splitlines(), 1):
            words = [word for word in _TOKEN.findall(line) if not word.startswith(";")]
            depth += words.count("<") - words.count(">")
            if words and not depth:
                words.append(END_OF_LINE)
            self._tokens += [(word, line_number) for word in words]
        self._tokens.append((END_OF_TEXT, line_number))

    @property
    def line(self) -> int:
        """Of the token taken last."""
        return self._tokens[max(self._position - 1, 0)][1]

    def error(self, message: str, line: int = 0) -> InvalidCode:
        return InvalidCode(f"line {line or self.line} of the IR: {message}")

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[min(self._position + ahead, len(self._tokens) - 1)][0]

    def take(self) -> str:
        word = self.peek()
        if word == END_OF_TEXT:
            raise self.error("the text ends too soon")
        self._position += 1
        return word

    def accept(self, word: str) -> bool:
        is_next = self.peek() == word
        self._position += is_next
        return is_next

    def expect(self, word: str) -> None:
        if (found := self.take()) != word:
            raise self.error(f"expected {word}, found {found}")

    def listed(self, read: Callable[[], T]) -> list[T]:
        """One or more, with commas between."""
        values = [read()]
        while self.accept(","):
            values.append(read())
        return values

    def at_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.peek()))

    def number(self) -> int:
        if not self.at_number():
            raise self.error(f"expected a number, found {self.take()}")
        return int(self.take(), 0)

    def string(self) -> str:
        word = self.take()
        try:
            value = json.loads(word)
        except ValueError:
            value = None
        if not isinstance(value, str):
            raise self.error(f"expected a string in double quotes, found {word}")
        return value

    def width(self) -> int:
        """As in `:i32`."""
        self.expect(":")
        if not _WIDTH.fullmatch(word := self.take()):
            raise self.error(f"expected a width such as i32, found {word}")
        return int(word[1:])
