"""Printing results as a table, JSON or CSV, and never cutting them silently."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rich.cells import cell_len

from resight.app.commands.options import TABLE_ROWS, FormatName
from resight.common.escaping import escape_controls, escape_controls_in_json, printable
from resight.common.secrets import redact
from resight.memory.queries.formats import csv_lines, json_array, records_as_csv

Columns = Mapping[str, Callable[[Any], object]]  # a table's headings, and how to fill each


@dataclass(frozen=True)
class Printer:
    """The `--format` and `--limit` of a command."""

    format: FormatName
    limit: int | None = None

    @property
    def most(self) -> int | None:
        """How many rows to print; None for all."""
        if self.limit is None:
            return TABLE_ROWS if self.format == "table" else None
        return self.limit or None

    @property
    def fetch(self) -> int | None:
        """How many rows to ask for: one more tells whether there are more."""
        return self.most and self.most + 1

    def page(self, records: Iterable[Any], columns: Columns, kind: type) -> None:
        """Print a listing that takes `--after`."""
        with self._cut(records, lambda last: f"--after {last.id} for the next") as shown:
            self.records(shown, columns, kind)

    def records(self, records: Iterable[Any], columns: Columns, *kinds: type) -> None:
        """Print all of `records`, which are dataclasses of these `kinds`."""
        if self.format == "table":
            rows = ([cell(record) for cell in columns.values()] for record in records)
            write(table(list(columns), rows))
        else:
            write(json_array(records) if self.format == "json" else records_as_csv(records, *kinds))

    def rows(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print plain rows."""
        with self._cut(rows, lambda _: "a higher --limit for more") as shown:
            if self.format == "json":
                write(json_array(dict(zip(header, row, strict=True)) for row in shown))
            else:
                write((table if self.format == "table" else csv_lines)(header, shown))

    @contextmanager
    def _cut(self, records: Iterable[Any], advice: Callable[[Any], str]) -> Iterator[Iterable[Any]]:
        rest = iter(records)
        if self.most is None:
            yield rest
            return
        shown = list(islice(rest, self.most))
        yield shown
        if next(rest, None) is not None:
            note(f"Only {self.most} shown: add --limit 0 for all, or {advice(shown[-1])}.")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligned lines, never wrapped or shortened, so that they suit `grep` too."""
    cells = [["" if value is None else printable(str(value)) for value in row] for row in rows]
    cells.insert(0, [printable(heading) for heading in header])
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (text + " " * (n - cell_len(text)) for text, n in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip() + "\n"


def write(pieces: Iterable[str]) -> None:
    """Print results. Any control still in them is escaped in the one way that keeps JSON valid."""
    for piece in pieces:
        sys.stdout.write(escape_controls_in_json(piece))
    sys.stdout.flush()  # here, where a closed pipe is still handled


def say(result: str) -> None:
    write([printable(result), "\n"])


def note(message: str) -> None:
    print(printable(redact(message)), file=sys.stderr)


class WarningFormatter(logging.Formatter):
    """Words a logged message as `note` would. It may quote a name, or a stream's address."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"resight: warning: {printable(redact(record.message))}"

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(super().format(record))  # which adds any traceback
