"""`--events`: each event as a line of JSON, as soon as it is committed."""

import codecs
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from resight.app.output.printer import note, say
from resight.common.outputs import check_distinct, check_output
from resight.configs import ResightError
from resight.memory.queries.formats import to_json
from resight.memory.records import Event

DASH = Path("-")
TAIL_BYTES = 2**24  # of the file, in which to look for an interrupted run's last events
LINE_BYTES = 2**10  # added to that for each of them

_KEYS = b'{"video": , "frame": , "time": , "clock": , "id": , "type": , "object_id": '
_VALUE = re.compile(rb"(?<=: )[^,}]+")


@dataclass(frozen=True)
class EventLog:
    stream: TextIO | None = None
    path: Path | None = None

    def write(self, events: Iterable[Event]) -> None:
        if self.stream:
            for event in events:
                self.stream.write(f"{to_json(event)}\n")
                self.stream.flush()

    def report(self, line: str) -> None:
        """Print a result, where it does not get among the events."""
        (note if self.stream is sys.stdout else say)(line)

    def write_missing(self, events: Sequence[Event]) -> None:
        """Write events that may have been written before. Only a file can tell which were."""
        written = set()
        if events and self.path and self.path.is_file():
            tail = _tail(self.path, TAIL_BYTES + LINE_BYTES * len(events))
            written = set(map(_opening, tail.splitlines()))
        self.write(event for event in events if _opening(to_json(event).encode()) not in written)


@contextmanager
def event_log(path: Path | None, others: Mapping[Path, str]) -> Iterator[EventLog]:
    """`others` are the command's other files, as `check_distinct` takes them."""
    if path is None or path == DASH:
        yield EventLog(sys.stdout if path else None)
        return
    path = path.expanduser()
    try:
        check_distinct(path, others)
        if not (path.is_fifo() or path.is_char_device()):
            check_output(path, "an events file", _holds_events)
        if path.is_file():
            _mend_last_line(path)
        file = path.open("a", encoding="utf-8")
    except OSError as error:
        raise ResightError(f"cannot write {path}: {error.strerror}; check the path") from None
    with file:
        yield EventLog(file, path)


def _holds_events(path: Path) -> bool:
    with path.open("rb") as file:
        return _starts_event(file.readline(LINE_BYTES).removeprefix(codecs.BOM_UTF8))


def _mend_last_line(path: Path) -> None:
    """Take back an event that a full disk cut short, which the resumed run writes again."""
    last = _tail(path, TAIL_BYTES).rpartition(b"\n")[2]
    if _starts_event(last) and not last.endswith(b"}}"):
        os.truncate(path, path.stat().st_size - len(last))
    elif last:
        with path.open("ab") as file:
            file.write(b"\n")


def _starts_event(line: bytes) -> bool:
    """Whether a line has an event's keys, as far as it goes."""
    keys = _VALUE.sub(b"", line)[: len(_KEYS)]
    return bool(keys) and _KEYS.startswith(keys)


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read()


def _opening(line: bytes) -> bytes:
    """An event's moment, id and type. The rest changes when its object is merged or named."""
    return line.partition(b'"object_id"')[0]
