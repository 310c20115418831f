"""The files that make up a memory on disk. They hold pictures of people, so they are private."""

import glob
import stat
from collections.abc import Iterator
from pathlib import Path

from resight.configs import ResightError

# Each follows the memory's own name.
LOG, LOG_INDEX, ROLLBACK = "-wal", "-shm", "-journal"  # SQLite's
LOCK, REDO, INDEX = ".lock", "-redo", "-index-"


def side_file(memory: Path, suffix: str) -> Path:
    return Path(f"{memory.resolve()}{suffix}")


def reserved_paths(memory: Path) -> dict[Path, str]:
    """Where no other output may go, as `check_distinct` takes it."""
    suffixes = LOG, LOG_INDEX, ROLLBACK, LOCK, REDO, REDO + ROLLBACK
    sides = (side_file(memory, suffix) for suffix in suffixes)
    return {memory: "memory"} | dict.fromkeys(sides, "memory's side file")


def index_files(memory: Path) -> Iterator[Path]:
    prefix = side_file(memory, INDEX)
    return prefix.parent.glob(f"{glob.escape(prefix.name)}*.faiss*")


def permissions(memory: Path) -> int:
    """A new side file takes these, as SQLite's own do, so a memory that is shared stays so."""
    return stat.S_IMODE(memory.stat().st_mode)


def make_private(memory: Path) -> None:
    """Take away all that other accounts may do with a memory and its side files."""
    for path in *reserved_paths(memory), *index_files(memory):
        try:
            path.chmod(permissions(path) & stat.S_IRWXU)
        except FileNotFoundError, PermissionError:  # only the owner may, and FAT has no modes
            continue


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise ResightError(f"cannot delete {path}: {error.strerror}; remove it") from None
