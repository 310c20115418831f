"""Opening the memory's file: safely to read, alone to write, at the current version."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, NullPool, create_engine, event

from resight.configs import ResightError

APPLICATION_ID = 0x52534754  # "RSGT" in the file's header marks a memory
MIGRATIONS = Path(__file__).with_name("migrations")
VERSIONS = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
BUSY_TIMEOUT = 30.0  # seconds

_LOG_LIMIT = f"journal_size_limit = {2**24}"  # bytes that the log shrinks back to
_ADVICE = {
    "SQLITE_NOTADB": "is not a resight memory; name another file with --db",
    "SQLITE_CORRUPT": "is damaged; restore it from a backup",
    "SQLITE_FULL": "cannot grow because the disk is full; free some space and run again",
    "SQLITE_IOERR": "cannot be read or written; check the disk and its free space",
    "SQLITE_CANTOPEN": "cannot be opened; check the path and its permissions",
    "SQLITE_READONLY": "cannot be written; check its permissions and its folder's",
    "SQLITE_BUSY": "is locked by another program; close that and try again",
}


def reader(path: Path) -> Engine:
    """An engine whose connections cannot write, and work while a run is writing."""
    if not path.is_file():
        raise ResightError(
            f"there is no memory at {path}; run a video first, or name one with --db"
        )
    engine = _engine(path, "BEGIN", "query_only = ON")
    with engine.connect() as connection:
        version = _version(connection, path)
    if version != VERSIONS[-1]:
        with writing(path):
            pass
    return engine


@contextmanager
def writing(path: Path) -> Iterator[Connection]:
    """The one writer's connection. Creates or upgrades the memory, and commits on a clean exit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{path.resolve()}.lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise ResightError(f"{path} is being written by another run; wait for it to end") from None
    with lock:
        _upgrade(path)
        pragmas = "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", _LOG_LIMIT
        with _engine(path, "BEGIN IMMEDIATE", *pragmas).connect() as connection:
            try:
                yield connection
            except (sqlite3.Error, UnicodeEncodeError) as error:  # from the driver itself
                _explain(error, path)
                raise
            connection.commit()


def driver(connection: Connection) -> sqlite3.Connection:
    """The connection underneath, for what SQLAlchemy does not offer."""
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _upgrade(path: Path) -> None:
    # Foreign keys stay off here, or a migration that rebuilds a table would delete its children.
    with _engine(path, "BEGIN IMMEDIATE").begin() as connection:
        if _version(connection, path) == VERSIONS[-1]:
            return
        from alembic import command, config  # slow to import, and rarely needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")


def _version(connection: Connection, path: Path) -> str | None:
    """The memory's format version, or None for an empty file."""
    ask = connection.exec_driver_sql
    if ask("PRAGMA application_id").scalar() != APPLICATION_ID:
        if ask("SELECT count(*) FROM sqlite_master").scalar():
            raise ResightError(f"{path} {_ADVICE['SQLITE_NOTADB']}")
        return None
    version = ask("SELECT version_num FROM alembic_version").scalar_one()
    if version not in VERSIONS:
        raise ResightError(f"{path} was written by a newer resight; upgrade resight to open it")
    return version


def _engine(path: Path, begin: str, *pragmas: str) -> Engine:
    def connect() -> sqlite3.Connection:
        # The driver's own transactions leave out reads and schema changes, so we issue BEGIN.
        raw = sqlite3.connect(path, BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        for pragma in pragmas:
            raw.execute(f"PRAGMA {pragma}")
        return raw

    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    event.listen(engine, "handle_error", lambda context: _explain(context.original_exception, path))
    return engine


def _explain(error: BaseException, path: Path) -> None:
    """Raise an error that a user can act on, if there is one."""
    if isinstance(error, UnicodeEncodeError):
        raise ResightError(f"{error.object!a} is not valid text; spell it in UTF-8")
    code = getattr(error, "sqlite_errorname", "")
    if advice := _ADVICE.get("_".join(code.split("_")[:2])):
        raise ResightError(f"{path} {advice}")
