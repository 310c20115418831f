"""Every signal that asks resight to stop raises `KeyboardInterrupt`, so `with` blocks clean up."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
SIGPIPE = 13  # Windows has none, and Python ignores it: `streams` reports a broken pipe as this
DUPLICATE_SECONDS = 1.0  # `timeout`, systemd and a closing terminal each send two signals at once


def _interrupt() -> None:
    raise KeyboardInterrupt


_action: Callable[[], None] = _interrupt
_arrivals: dict[int, float] = {}  # when each signal first came, earliest first


@contextmanager
def handled() -> Iterator[None]:
    """A signal that the parent has set to be ignored, as `nohup` does, stays ignored."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    _arrivals.clear()
    listen(*(number for number, handler in handlers.items() if handler != signal.SIG_IGN))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def listen(*numbers: int) -> None:
    for number in numbers:
        signal.signal(number, stop)


@contextmanager
def diverted(action: Callable[[], None]) -> Iterator[None]:
    """Within the block, a signal calls `action` in place of raising."""
    global _action
    usual, _action = _action, action
    try:
        yield
    finally:
        _action = usual


def stop(number: int, _frame: object = None) -> None:
    """Act on a signal, unless it is a duplicate, which would cut the clean-up short."""
    now = monotonic()
    is_duplicate = any(now - then < DUPLICATE_SECONDS for then in _arrivals.values())
    _arrivals.setdefault(number, now)
    if number == signal.SIGINT or not is_duplicate:
        _action()


def received() -> int | None:
    """The first signal that came."""
    return next(iter(_arrivals), None)


def exit_status() -> int:
    """What a shell reports for a program that the signal has killed."""
    return 128 + (received() or signal.SIGINT)
