"""Knowing a recording again when its file has grown, or is a copy that was taken earlier.

A file's bytes cannot tell, because a recorder rewrites the header as it closes the file. Its video
packets can. The memory keeps a few of each version's running checksums over those.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, func, insert, select, union

from resight.memory.store.schema import erasures, file_versions, videos
from resight.memory.store.timeline import AnyRow

Checksums = NDArray[np.uint32]  # for each packet, of all the packets up to it

_SPACING = 16  # a kept checksum lies this fraction further on than the last; part of the format


class FileVersion(NamedTuple):
    original: str  # the fingerprint that `videos`, `corrections` and `erasures` know it by
    packets: int


def known_version(connection: Connection, fingerprint: str) -> FileVersion | None:
    query = select(*file_versions.c["original", "packets"])
    row = connection.execute(query.where(file_versions.c.fingerprint == fingerprint)).first()
    return FileVersion(*row) if row else None


def related_version(connection: Connection, checksums: Checksums, path: str) -> FileVersion | None:
    """The version of a known recording that a file with a new fingerprint is, if any.

    A file of the same length at another path is not one: someone made it to be another video.
    """
    rows = connection.execute(
        select(file_versions, videos.c.path)
        .outerjoin(videos, videos.c.fingerprint == file_versions.c.original)
        .where(file_versions.c.opening == int(checksums[0]))
        .order_by(videos.c.path.is_not(path), file_versions.c.packets.desc())
    )
    for row in rows:
        elsewhere = row.path not in (path, None)
        if _agrees(row, checksums) and not (elsewhere and row.packets == len(checksums)):
            return FileVersion(row.original, len(checksums))
    return None


def most_packets(connection: Connection, original: str) -> int:
    longest = select(func.max(file_versions.c.packets)).where(file_versions.c.original == original)
    return connection.scalar(longest) or 0


def unversioned(connection: Connection) -> set[str]:
    """The fingerprints, erased ones too, that come from format 0001 and have not been met since."""
    files = select(videos.c.fingerprint).where(videos.c.path.is_not(None))
    stored = union(files, select(erasures.c.fingerprint)).subquery()
    met = select(file_versions.c.original)
    return set(connection.scalars(select(stored).where(stored.c.fingerprint.not_in(met))))


def add_version(
    connection: Connection, fingerprint: str, original: str, checksums: Checksums
) -> None:
    kept = checksums[_kept_positions(len(checksums))].astype("<u4").tobytes()
    version = {"opening": int(checksums[0]), "packets": len(checksums), "checksums": kept}
    names = {"fingerprint": fingerprint, "original": original}
    connection.execute(insert(file_versions), version | names)


def drop_longer_versions(connection: Connection, version: FileVersion) -> None:
    """For when a recording is run from its start, so that a longer file then counts as grown."""
    own = file_versions.c.original == version.original
    connection.execute(delete(file_versions).where(own, file_versions.c.packets > version.packets))


def _agrees(stored: AnyRow, checksums: Checksums) -> bool:
    positions = _kept_positions(stored.packets)
    shared = positions < len(checksums) - 1
    kept = np.frombuffer(stored.checksums, "<u4")
    return np.array_equal(kept[shared], checksums[positions[shared]])


def _kept_positions(packets: int) -> NDArray[np.intp]:
    """Ever sparser, up to the last packet but one: the very last may have been half written."""
    positions = [0]
    while positions[-1] < packets - 2:
        positions.append(min(positions[-1] + 1 + positions[-1] // _SPACING, packets - 2))
    return np.array(positions)
