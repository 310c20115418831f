"""Ctrl-C and SIGTERM, put off until a run can stop with nothing half done."""

import signal
from collections.abc import Callable
from typing import Self

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Brake:
    """Until it is armed, and the second time, a signal acts at once."""

    def __init__(self, on_pull: Callable[[], object] = lambda: None) -> None:
        self.armed = False
        self.signal: int | None = None  # the first that came
        self._on_pull = on_pull
        self._pulled = False

    def __enter__(self) -> Self:
        self._usual = {number: signal.signal(number, self._pull) for number in SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._usual.items():
            signal.signal(number, handler)

    def between_frames(self) -> None:
        pulled, self._pulled, self.armed = self._pulled, False, True
        if pulled:
            raise KeyboardInterrupt

    def _pull(self, number: int, _: object) -> None:
        self.signal = self.signal or number
        if self._pulled or not self.armed:
            raise KeyboardInterrupt
        self._pulled = True
        self._on_pull()
