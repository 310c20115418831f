"""The progress of a redo, in a file beside the memory.

A redo is one transaction, so that the old results stay until the new ones are whole. What it
needs in order to go on after an interruption therefore cannot be in the memory itself.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Column, Integer, LargeBinary, MetaData, Table, Text, insert, select, update
from sqlalchemy.exc import DatabaseError

from resight.common.outputs import check_output
from resight.configs import ResightError
from resight.memory.store.database import engine_for
from resight.memory.store.files import REDO, ROLLBACK, permissions, remove, side_file

_APPLICATION_ID = b"RSGJ"  # marks a journal, in SQLite's header
_APPLICATION_ID_OFFSET = 68  # bytes

_metadata = MetaData()
_progress = Table("progress", _metadata, Column("key", Text), Column("state", LargeBinary))
_entries = Table(
    "entries", _metadata, Column("id", Integer, primary_key=True), Column("entry", LargeBinary)
)


class Journal:
    """Entries in order, and the state after the last. A memory has one, for its latest redo."""

    def __init__(self, memory: Path, key: str) -> None:
        """`key` stands for all that the entries depend on."""
        self._memory, self._key = memory, key
        self._path = side_file(memory, REDO)
        self._engine = engine_for(self._path, "BEGIN")
        self._continued = False
        check_output(self._path, "a redo's journal", _is_journal)

    def state(self) -> bytes | None:
        """None if the file is missing, damaged or another redo's."""
        if not self._path.exists():
            return None
        own = select(_progress.c.state).where(_progress.c.key == self._key)
        with suppress(ResightError, DatabaseError), self._engine.connect() as connection:
            return connection.scalar(own)
        return None

    def entries(self) -> Iterator[bytes]:
        with self._engine.connect() as connection:
            yield from connection.scalars(select(_entries.c.entry).order_by(_entries.c.id))

    def keep(self) -> None:
        """Have `append` add to the entries that are there, rather than start a new file."""
        self._continued = True

    def append(self, entry: bytes, state: bytes) -> None:
        if not self._continued:
            self._create()
        with self._engine.begin() as connection:
            connection.execute(insert(_entries), {"entry": entry})
            connection.execute(update(_progress), {"state": state})

    def discard(self) -> None:
        discard_journal(self._memory)

    def _create(self) -> None:
        self.discard()
        self._path.touch(permissions(self._memory))
        with self._engine.begin() as connection:
            connection.exec_driver_sql(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            _metadata.create_all(connection)
            connection.execute(insert(_progress), {"key": self._key})
        self.keep()


def discard_journal(memory: Path) -> None:
    """It holds crops and vectors. Without it, an interrupted redo starts its video again."""
    path = side_file(memory, REDO)
    if path.is_file() and (not path.stat().st_size or _is_journal(path)):
        remove(path)
        remove(side_file(path, ROLLBACK))


def _is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_APPLICATION_ID_OFFSET)
        return file.read(len(_APPLICATION_ID)) == _APPLICATION_ID
