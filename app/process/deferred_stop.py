"""Putting off a signal to stop until a run can do so with nothing half done."""

import signal
from collections.abc import Callable
from typing import Self

from resight.app.process import signals


class DeferredStop:
    """Until it is armed, and the second time, a signal acts at once.

    One that is still `pending` when the block ends acts then.
    """

    def __init__(self, on_pull: Callable[[], object] = lambda: None) -> None:
        self.armed = False
        self.pending = False
        self._on_pull = on_pull
        self._diversion = signals.diverted(self._pull)

    def __enter__(self) -> Self:
        # Ray replaces the handler of SIGTERM, and a script's background job starts without SIGINT.
        signals.listen(signal.SIGINT, signal.SIGTERM)
        self._diversion.__enter__()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._diversion.__exit__(None, None, None)
        if error_type is None:
            self.between_frames()

    def between_frames(self) -> None:
        pending, self.pending, self.armed = self.pending, False, True
        if pending:
            raise KeyboardInterrupt

    def _pull(self) -> None:
        if self.pending or not self.armed:
            raise KeyboardInterrupt
        self.pending = True
        self._on_pull()
