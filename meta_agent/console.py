"""Printing that can't cost a run: not by a closed pipe, a full disk or a narrow encoding."""

import operator
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Say = Callable[[str], None]
"""Tells the user one line of news."""
Item = TypeVar("Item")
QUIET_SECONDS = 15.0
"""Where the output is not a terminal, progress is shown about so often."""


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


def clock(started: float) -> str:
    """The minutes and seconds since that moment, to open a line of progress with."""
    minutes, seconds = divmod(int(time.monotonic() - started), 60)
    return f"[{minutes:2d}:{seconds:02d}]"


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Gives the items of some long work, and shows on standard error how far it has come: by a bar
    on a terminal, and elsewhere by a line now and then."""
    console, total = Console(stderr=True), total or operator.length_hint(items)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, total, description=description)
        return
    shown_at = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - shown_at > QUIET_SECONDS and sys.stderr is not None:
            print(f"{description}: {done:,} of {total:,}", file=ForgivingStream(sys.stderr))
            shown_at = time.monotonic()
        yield item


def plain_console() -> Console:
    """Prints text as it is: a name that a user typed is never read as markup."""
    return Console(markup=False, highlight=False, emoji=False)
