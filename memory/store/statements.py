"""The statements that a run makes thousands of, sent straight to the driver.

SQLAlchemy still writes the SQL, once. Going through it each time costs ten times what SQLite does.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Table, bindparam, func, insert, select, update
from sqlalchemy.dialects import sqlite

from resight.memory.store.database import driver

IDS = select(func.json_each(bindparam("ids")).table_valued("value"))  # any number, as a JSON list

_DIALECT = sqlite.dialect(paramstyle="named")

Values = Mapping[str, Any]


class Prepared:
    """Takes and gives values as SQLite has them, with none of the schema's conversions."""

    def __init__(self, statement: ClauseElement) -> None:
        compiled = statement.compile(dialect=_DIALECT)
        self._sql, self._constants = str(compiled), compiled.params or {}

    def __call__(self, connection: Connection, **values: Any) -> sqlite3.Cursor:
        return in_transaction(connection).execute(self._sql, {**self._constants, **values})


def in_transaction(connection: Connection) -> sqlite3.Connection:
    if not connection.in_transaction():
        connection.begin()
    return driver(connection)


def insert_row(connection: Connection, table: Table, values: Values) -> int:
    """Return the new id. Give every column, since the schema's defaults are not applied."""
    sql, convert = _insert(table, tuple(values))
    return in_transaction(connection).execute(sql, convert(values)).lastrowid or 0


def update_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Each of `rows` has an `id`, and the same columns to set."""
    sql, convert = _update(table, tuple(rows[0]))
    in_transaction(connection).executemany(sql, map(convert, rows))


def id_by_name(connection: Connection, table: Table, name: str) -> int:
    """The id of the row with this name, which is added if there is none."""
    known = connection.scalar(select(table.c.id).where(table.c.name == name))
    return known or connection.execute(insert(table), {"name": name}).lastrowid


@cache
def _insert(table: Table, names: tuple[str, ...]) -> tuple[str, Callable[[Values], Values]]:
    sql = insert(table).compile(dialect=_DIALECT, column_keys=list(names))
    return str(sql), _converter(table, names)


@cache
def _update(table: Table, names: tuple[str, ...]) -> tuple[str, Callable[[Values], Values]]:
    chosen = update(table).where(table.c.id == bindparam("id"))
    sql = chosen.compile(dialect=_DIALECT, column_keys=[name for name in names if name != "id"])
    return str(sql), _converter(table, names)


def _converter(table: Table, names: Iterable[str]) -> Callable[[Values], Values]:
    types = {name: table.c[name].type.dialect_impl(_DIALECT) for name in names}
    needed = [(name, way) for name, kind in types.items() if (way := kind.bind_processor(_DIALECT))]
    return lambda values: {**values, **{name: way(values[name]) for name, way in needed}}
