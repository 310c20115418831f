"""The files that large indexes are kept in, beside the memory.

The memory holds each file's digest. So one comparison rules out a file that is damaged, another
memory's, or from a time that a restored backup has not reached, before FAISS reads any of it.
"""

from pathlib import Path

from sqlalchemy import Connection, delete

from resight.memory.store.database import path_of
from resight.memory.store.files import INDEX, index_files, remove, side_file
from resight.memory.store.schema import indexes


def index_file(connection: Connection, space_id: int) -> Path:
    return side_file(path_of(connection), f"{INDEX}{space_id}.faiss")


def discard_indexes(connection: Connection) -> None:
    """For when vectors change or must vanish. The next run trains and builds anew."""
    connection.execute(delete(indexes))
    for path in index_files(path_of(connection)):
        remove(path)
