"""Turning SIGTERM and Ctrl-C into a request to stop after the step in hand."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_on_signals(second_kills: bool = True) -> Iterator[threading.Event]:
    """An event that the first signal sets. A second ends the process at once, which is safe too."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def request(number: int, frame: FrameType | None) -> None:
        # From another thread: the code that this interrupted may hold the event's own lock.
        threading.Thread(target=stop.set).start()
        if second_kills:
            signal.signal(number, signal.SIG_DFL)

    previous = {number: signal.signal(number, request) for number in SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
