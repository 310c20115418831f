"""Records as JSON and as CSV, in text that is safe to show on a terminal."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from itertools import chain
from types import SimpleNamespace, UnionType
from typing import Any, get_args

from resight.common.escaping import escape_controls, escape_controls_in_json

_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


def to_json(record: object) -> str:
    """A record, or anything that holds records, as one line of JSON."""
    return escape_controls_in_json(_ENCODER.encode(record))


def json_array(records: Iterable[object]) -> Iterator[str]:
    """The pieces of a JSON array, with one record a line."""
    lead = "["
    for record in records:
        yield f"{lead}\n{to_json(record)}"
        lead = ","
    yield "[]\n" if lead == "[" else "\n]\n"


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    writer = csv.writer(SimpleNamespace(write=str))  # `writerow` returns what `write` does
    for row in chain([header], rows):
        yield writer.writerow(map(_cell, row)).removesuffix("\r\n") + "\n"


def records_as_csv(records: Iterable[object], *kinds: type) -> Iterator[str]:
    """A record inside another spreads over columns, such as `first_seen_time`. Lists are JSON."""
    paths = list(dict.fromkeys(chain.from_iterable(map(_paths, kinds))))
    rows = ([_follow(record, path) for path in paths] for record in records)
    return csv_lines(["_".join(path) for path in paths], rows)


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value.hex() if isinstance(value, bytes) else vars(value)


_ENCODER = json.JSONEncoder(default=_plain, ensure_ascii=False)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return escape_controls(f"'{value}" if value.startswith(_FORMULA_STARTS) else value)
    if isinstance(value, bool | list | tuple | dict):
        return to_json(value)
    return _plain(value) if isinstance(value, datetime | bytes) else value


def _paths(kind: Any) -> list[tuple[str, ...]]:
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]
    if not is_dataclass(kind):
        return [()]
    return [(field.name, *rest) for field in fields(kind) for rest in _paths(field.type)]


def _follow(value: object, path: tuple[str, ...]) -> object:
    for name in path:
        value = getattr(value, name, None)
    return value
