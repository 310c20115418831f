"""Make times that start at 0 and strictly rise, out of whatever stamps a file has."""

from collections.abc import Callable
from fractions import Fraction

RESET_SECONDS = 1  # a longer step back is a clock that restarted; a shorter one is jitter


class Timeline:
    """Exact fractions keep a frame's time the same wherever decoding began."""

    def __init__(self, fps: float, origin: Fraction | None, warn: Callable[..., None]) -> None:
        self._interval = 1 / Fraction(fps).limit_denominator()
        self._origin = origin  # the stamp that stands for time 0
        self._latest: Fraction | None = None
        self._warn = warn

    def place(self, stamp: Fraction | None) -> float:
        """Return the time of the next frame, given its stamp in seconds."""
        self._latest = self._time(stamp)
        return float(self._latest)

    def _time(self, stamp: Fraction | None) -> Fraction:
        due = Fraction(0) if self._latest is None else self._latest + self._interval
        if stamp is None:
            self._warn("frames lack usable timestamps; assuming %.5g a second", 1 / self._interval)
            return due
        if self._origin is None:
            self._origin = stamp - due
        time = stamp - self._origin
        if self._latest is None or time > self._latest:
            return time
        self._warn("timestamps repeat or jump back at %.2f s; repairing them", self._latest)
        if self._latest - time > RESET_SECONDS:
            self._origin = stamp - due
            return due
        return self._latest + self._interval / 2  # half steps let the stamps catch up
