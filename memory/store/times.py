"""Times as people type them."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from resight.common.durations import NUMBER, read_duration
from resight.configs import ResightError

When = str | float | datetime | date  # a number is seconds into a video
ROUNDING = 0.001  # seconds; a time copied from the output still finds its frame

_COLONS = re.compile(rf"(?:(?:(\d+):)?(\d+):)?({NUMBER})")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_time(when: When, end_of_day: bool = False) -> float | datetime:
    """Seconds into a video (`90`, `90s`, `1:30`, `1m30s`), or a clock time.

    A clock time that names no zone is local. A bare date is its start, or else its `end_of_day`.
    """
    with suppress(ValueError, OverflowError):
        value = _read(when.strip()) if isinstance(when, str) else when
        if isinstance(value, date):
            if not isinstance(value, datetime):
                value = datetime.combine(value, time(23, 59, 59, 998000) if end_of_day else time())
            return value.astimezone(UTC)
        if 0 <= value < math.inf:
            return float(value)
    raise ResightError(
        f"{when!r} is not a time; give one in a video, such as 90s or 1:30, "
        "or a clock time, such as 2026-03-01 or 2026-03-01T14:30"
    )


def parse_duration(length: str | float) -> float:
    seconds = _seconds(length.strip()) if isinstance(length, str) else length
    if seconds is None or not 0 < seconds < math.inf:
        raise ResightError(f"{length!r} is not a length of time; give one such as 1s or 2m")
    return seconds


def format_seconds(seconds: float) -> str:
    """`0:07.2` or `1:02:03.0`."""
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    hours, minutes = divmod(minutes, 60)
    lead = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{lead}:{tenths / 10:04.1f}"


def _read(text: str) -> float | date:
    if (seconds := _seconds(text)) is not None:
        return seconds
    if text.casefold() in _DAYS_AGO:
        return date.today() - timedelta(_DAYS_AGO[text.casefold()])
    with suppress(ValueError):
        return date.fromisoformat(text)
    return datetime.fromisoformat(text.upper())


def _seconds(text: str) -> float | None:
    if not (match := _COLONS.fullmatch(text)):
        # Not days or weeks: `--since 2d` would mean two days ago, not a time in a video.
        return read_duration(text.casefold(), units="hms")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds
