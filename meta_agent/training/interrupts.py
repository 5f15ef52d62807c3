"""Turning Ctrl-C and SIGTERM into a request that training answers between episodes."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Gives an event that the first signal sets. A third Ctrl-C stops at once, without saving."""
    requested, received = threading.Event(), []

    def handle(number: int, _frame: object) -> None:
        # Two may be one key press: `timeout` and `make` pass on a signal that we get anyway.
        received.append(number)
        if received.count(signal.SIGINT) >= 3:
            raise KeyboardInterrupt
        requested.set()

    main = (
        threading.current_thread() is threading.main_thread()
    )  # no other thread may handle signals
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
