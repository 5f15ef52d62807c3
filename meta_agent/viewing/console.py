"""Printing that can't cost a run: not by a closed pipe, a full disk or a narrow encoding."""

import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

from rich.console import Console

Say = Callable[[str], None]
"""Tells the user one line of news."""


class ForgivingStream:
    """A text stream that escapes what it can't encode, and goes quiet once it can't be written."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None
        """Why it went quiet, if it did."""

    def write(self, text: str) -> int:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        self._try(self._stream.write, text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _try(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            self.error = self.error or error
            # Python flushes the stream again as it exits, so its file must take writes by then.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


def say(text: str) -> None:
    """Prints a line at once."""
    if sys.stdout is not None:
        print(text, file=ForgivingStream(sys.stdout), flush=True)


def plain_console() -> Console:
    """Prints text as it is: a name that a user typed is never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)
