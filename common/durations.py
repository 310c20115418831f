"""Lengths of time as people write them: `90s`, `1m30s`, `2 min`, `12h`, `30d`."""

import re

NUMBER = r"\d+(?:\.\d*)?|\.\d+"

_SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_SPELLINGS = {"m": "m(?:in)?", "s": "s(?:ec)?"}
_DURATION = re.compile(
    " ?".join(rf"(?:(?P<{unit}>{NUMBER}) ?{_SPELLINGS.get(unit, unit)})?" for unit in _SECONDS_IN)
)


def read_duration(text: str, units: str = "wdhms") -> float | None:
    """The seconds in `text`, or None unless it is numbers with these `units`, largest first."""
    match = _DURATION.fullmatch(text)
    parts = {unit: number for unit, number in match.groupdict().items() if number} if match else {}
    if not parts or not parts.keys() <= set(units):
        return None
    return sum(float(number) * _SECONDS_IN[unit] for unit, number in parts.items())
