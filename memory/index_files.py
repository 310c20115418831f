"""The files that large indexes are kept in, beside the memory.

The memory holds each file's digest. So one comparison rules out a file that is damaged, another
memory's, or from a time that a restored backup has not reached, before FAISS reads any of it.
"""

import glob
from pathlib import Path

from sqlalchemy import Connection, delete

from resight.configs import ResightError
from resight.memory.schema import indexes


def index_file(connection: Connection, space_id: int) -> Path:
    return Path(f"{_prefix(connection)}{space_id}.faiss")


def discard_indexes(connection: Connection) -> None:
    """For when vectors change or must vanish. The next run trains and builds anew."""
    connection.execute(delete(indexes))
    prefix = _prefix(connection)
    for path in prefix.parent.glob(f"{glob.escape(prefix.name)}*.faiss*"):
        try:
            path.unlink()
        except OSError as error:
            raise ResightError(f"cannot delete {path}: {error.strerror}; remove it") from None


def _prefix(connection: Connection) -> Path:
    main = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    return Path(f"{connection.exec_driver_sql(main).scalar_one()}-index-")
