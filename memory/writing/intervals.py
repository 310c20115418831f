"""Writing states and relations, each as an interval of frames on a sighting."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Table, delete

from resight.memory.store.schema import relations, states
from resight.memory.store.statements import insert_row, update_rows
from resight.memory.store.timeline import SPAN

Span = tuple[tuple[int, float], tuple[int, float]]  # the first and the last frame, with their times


class IntervalKey(NamedTuple):
    """Names a row, since states and relations are numbered apart."""

    is_relation: bool
    id: int

    @property
    def table(self) -> Table:
        return relations if self.is_relation else states


def add_state(
    connection: Connection, sighting_id: int, state: str, zone: str | None, span: Span
) -> IntervalKey:
    row = {"sighting_id": sighting_id, "state": state, "zone": zone}
    return IntervalKey(False, insert_row(connection, states, row | _columns(span)))


def add_relation(
    connection: Connection, sighting_id: int, relation: str, other_id: int, span: Span
) -> IntervalKey:
    row = {"sighting_id": sighting_id, "relation": relation, "other_sighting_id": other_id}
    return IntervalKey(True, insert_row(connection, relations, row | _columns(span)))


def update_intervals(connection: Connection, spans: Iterable[tuple[IntervalKey, Span]]) -> None:
    by_table = defaultdict(list)
    for key, span in spans:
        by_table[key.table].append({"id": key.id, **_columns(span)})
    for table, rows in by_table.items():
        update_rows(connection, table, rows)


def delete_interval(connection: Connection, key: IntervalKey) -> None:
    connection.execute(delete(key.table).where(key.table.c.id == key.id))


def _columns(span: Span) -> dict[str, object]:
    first, last = span
    return dict(zip(SPAN, (*first, *last), strict=True))
