import time
from datetime import UTC, date, datetime

import pytest

from resight.configs import ResightError
from resight.memory.store.times import format_seconds, parse_duration, parse_time


@pytest.fixture
def seoul(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "KST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "typed",
    ["90", "90s", "90.0", "1:30", "01:30.0", "0:01:30", "1m30s", "1.5m", " 1 min 30 S ", 90],
)
def test_ninety_seconds(typed):
    assert parse_time(typed) == 90


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-02",
        "2026-03-02 00:00",
        "2026-03-01t15:00z",
        "2026-03-01T10:00:00.000-05:00",
        date(2026, 3, 2),
        datetime(2026, 3, 2),
    ],
)
def test_a_clock_time_without_a_zone_is_local(seoul, typed):
    assert parse_time(typed) == datetime(2026, 3, 1, 15, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["", "soon", "-5", "1:2:3:4", "2026-13-01", "nan", -1, "s"])
def test_what_is_no_time_gets_examples(typed):
    with pytest.raises(ResightError, match="such as 90s"):
        parse_time(typed)


def test_a_duration_is_positive():
    assert parse_duration("2m") == 120
    with pytest.raises(ResightError, match="not a length of time"):
        parse_duration("0s")


@pytest.mark.parametrize(
    ("seconds", "text"), [(7.24, "0:07.2"), (59.97, "1:00.0"), (3723, "1:02:03.0")]
)
def test_printed_times_can_be_typed_back(seconds, text):
    assert format_seconds(seconds) == text
    assert parse_time(text) == pytest.approx(seconds, abs=0.05)
