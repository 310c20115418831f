"""`--events`: each event as a line of JSON, as soon as it is committed."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from resight.app.output import note, say
from resight.configs import ResightError
from resight.memory.formats import to_json
from resight.memory.records import Event

DASH = Path("-")
TAIL_BYTES = 2**24  # of the file, in which to look for an interrupted run's last events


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
        tail = b""
        if events and self.path and self.path.is_file():
            with self.path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
                tail = file.read()
        self.write(event for event in events if _opening(event).encode() not in tail)


@contextmanager
def event_log(path: Path | None) -> Iterator[EventLog]:
    if path is None or path == DASH:
        yield EventLog(sys.stdout if path else None)
        return
    try:
        file = path.open("a", encoding="utf-8")
    except OSError as error:
        raise ResightError(f"cannot write {path}: {error.strerror}; check the path") from None
    with file:
        yield EventLog(file, path)


def _opening(event: Event) -> str:
    """Its moment, id and type. The rest changes when its object is merged or named."""
    return to_json(event).partition('"object_id"')[0]
