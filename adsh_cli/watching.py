"""How a caller follows a run and asks it to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from adsh_cli.records.description import RunDescription
from adsh_cli.records.evaluation import Evaluation

# Schedulers warn of their time limit with one of the user signals, which Windows lacks.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]


class Watcher:
    """Does nothing. A display overrides what it wants to see."""

    def started(self, description: RunDescription, step: int) -> None:
        """The first step is about to be taken, or the one after `step` when resuming."""

    def stepped(self, step: int) -> None: ...

    def evaluated(self, evaluation: Evaluation) -> None: ...


class StopRequest:
    """Once `requested` is set, training writes a checkpoint at the end of its step and raises `Interrupted`."""

    def __init__(self) -> None:
        self.requested = False
        self.signal: int | None = None


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Turn the stop signals into a request. A second Ctrl-C stops at once."""
    request = StopRequest()
    if threading.current_thread() is not threading.main_thread():
        yield request
        return

    def handle(number: int, _: FrameType | None) -> None:
        if number == request.signal == signal.SIGINT:
            raise KeyboardInterrupt
        request.requested, request.signal = True, request.signal or number

    previous = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
