"""Opening the memory's file: safely to read, alone to write, at the current version."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import cast

from filelock import AcquireReturnProxy, FileLock, Timeout
from sqlalchemy import Connection, Engine, NullPool, create_engine, event

from resight.common.outputs import OWNER_ONLY, check_output, never
from resight.configs import ResightError
from resight.memory.store.files import (
    LOCK,
    LOG,
    LOG_INDEX,
    ROLLBACK,
    make_private,
    permissions,
    side_file,
)

APPLICATION_ID = 0x52534754  # "RSGT" in the file's header marks a memory
MIGRATIONS = Path(__file__).with_name("migrations")
VERSIONS = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
BUSY_TIMEOUT = 30.0  # seconds

_PUBLIC_VERSION = "0001"  # was created readable by every account, which nobody chose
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
    writable = _is_writable(path)
    if not writable and side_file(path, LOG).exists() and not side_file(path, LOG_INDEX).exists():
        return _reader_of_copy(path)  # SQLite would have to make that index
    version = stored_version(path)
    if version is None:
        raise ResightError(f"{path} is empty, not a memory; restore it, or name another with --db")
    if version != VERSIONS[-1]:
        if not writable:
            return _reader_of_copy(path)
        with writing(path):
            pass
    return _reading_engine(path)


@contextmanager
def writing(path: Path) -> Iterator[Connection]:
    """The one writer's connection. Creates or upgrades the memory, and commits on a clean exit."""
    with _lock(path):
        _upgrade(path)
        pragmas = "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", _LOG_LIMIT
        with engine_for(path, "BEGIN IMMEDIATE", *pragmas).connect() as connection:
            try:
                yield connection
            except (sqlite3.Error, UnicodeEncodeError) as error:  # from the driver itself
                _explain(error, path)
                raise
            connection.commit()


@contextmanager
def rolled_back(connection: Connection) -> Iterator[None]:
    """Take back whatever is written inside."""
    with connection.begin_nested() as savepoint:
        yield
        savepoint.rollback()


def stored_version(path: Path) -> str | None:
    """The memory's format version, or None for a missing or empty file. Refuses any other file."""
    if not path.exists():
        return None
    with _reading_engine(path).connect() as connection:
        return _version(connection, path)


def path_of(connection: Connection) -> Path:
    main = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    return Path(connection.exec_driver_sql(main).scalar_one())


def driver(connection: Connection) -> sqlite3.Connection:
    """The connection underneath, for what SQLAlchemy does not offer."""
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def engine_for(path: Path, begin: str, *pragmas: str) -> Engine:
    """Its transactions open with the statement `begin`, and its errors are for users."""

    def connect() -> sqlite3.Connection:
        # Readers make a log too, unless SQLite is told that the file cannot change. No log means
        # that nobody is writing.
        frozen = not _is_writable(path) and not side_file(path, LOG).exists()
        target = f"{path.resolve().as_uri()}?immutable=1" if frozen else path
        # The driver's own transactions leave out reads and schema changes, so we issue BEGIN.
        raw = sqlite3.connect(
            target, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, uri=frozen
        )
        for pragma in pragmas:
            raw.execute(f"PRAGMA {pragma}")
        return raw

    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    event.listen(engine, "handle_error", lambda context: _explain(context.original_exception, path))
    return engine


def _lock(path: Path) -> AcquireReturnProxy:
    """Become the memory's writer. Nothing is created beside a file that is no memory."""
    if path.exists() and not _is_writable(path):
        raise ResightError(f"{path} {_ADVICE['SQLITE_READONLY']}")
    stored_version(path)
    lock = side_file(path, LOCK)
    check_output(lock, "a lock file", never)  # locking empties it
    if not path.exists():
        check_output(side_file(path, ROLLBACK), "a journal", never)  # SQLite would delete it
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(OWNER_ONLY)
    try:
        return FileLock(lock, mode=permissions(path), thread_local=False).acquire(blocking=False)
    except Timeout:
        raise ResightError(f"{path} is being written by another run; wait for it to end") from None


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _reading_engine(path: Path) -> Engine:
    return engine_for(path, "BEGIN", "query_only = ON")


def _reader_of_copy(path: Path) -> Engine:
    """For a read-only memory that must be written to before it can be read."""
    folder = mkdtemp(prefix="resight-")
    copy = Path(folder, path.name)
    engine = _reading_engine(copy)
    weakref.finalize(engine, shutil.rmtree, folder, ignore_errors=True)
    shutil.copyfile(path, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(side_file(path, LOG), side_file(copy, LOG))
    reader(copy)
    return engine


def _upgrade(path: Path) -> None:
    # Foreign keys stay off here, or a migration that rebuilds a table would delete its children.
    with engine_for(path, "BEGIN IMMEDIATE").begin() as connection:
        version = _version(connection, path)
        if version == VERSIONS[-1]:
            return
        if version in (None, _PUBLIC_VERSION):
            make_private(path)
        from alembic import command, config  # slow to import, and rarely needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")


def _version(connection: Connection, path: Path) -> str | None:
    ask = connection.exec_driver_sql
    if ask("PRAGMA application_id").scalar() != APPLICATION_ID:
        if ask("SELECT count(*) FROM sqlite_master").scalar():
            raise ResightError(f"{path} {_ADVICE['SQLITE_NOTADB']}")
        return None
    version = ask("SELECT version_num FROM alembic_version").scalar_one()
    if version not in VERSIONS:
        raise ResightError(f"{path} was written by a newer resight; upgrade resight to open it")
    return version


def _explain(error: BaseException, path: Path) -> None:
    """Raise an error that a user can act on, if there is one."""
    if isinstance(error, UnicodeEncodeError):
        raise ResightError(f"{error.object!a} is not valid text; spell it in UTF-8")
    code = getattr(error, "sqlite_errorname", "")
    if advice := _ADVICE.get("_".join(code.split("_")[:2])):
        raise ResightError(f"{path} {advice}")
