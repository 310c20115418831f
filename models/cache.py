"""The folder for what can be fetched or computed again, and cheap hashes of large files."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from resight.common.errors import ResightError
from resight.common.outputs import drafting


def cache_folder(purpose: str) -> Path:
    """Return the cache's subfolder for `purpose`, which may not exist yet."""
    root = os.environ.get("RESIGHT_CACHE") or user_cache_path("resight", appauthor=False)
    return Path(root).expanduser() / purpose


@contextmanager
def writing_to_cache() -> Iterator[None]:
    """Explain a full or read-only cache."""
    try:
        yield
    except OSError as error:
        raise ResightError(
            f"cannot write to the cache {cache_folder('')} ({error.strerror}): "
            "set RESIGHT_CACHE to a writable folder with room"
        ) from error


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` whole, or not at all."""
    with writing_to_cache():
        target.parent.mkdir(parents=True, exist_ok=True)
        with drafting(target) as draft:
            yield draft


def short_hash(*parts: object) -> str:
    """Name a combination of values whose `repr` is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_hash(file: Path) -> str:
    """Return the file's SHA-256, which is remembered for as long as the file is untouched."""
    return remembered_hash("sha256", [file], lambda: sha256(file))


def remembered_hash(kind: str, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """Return a hash of some files, computing it only if one has been touched since last time."""
    stats = ((file.resolve(), file.stat()) for file in files)
    stamps = [(path, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in stats]
    note = cache_folder("hashes") / short_hash(kind, stamps)
    if not note.is_file():
        digest = compute()
        with staged(note) as draft:
            draft.write_text(digest)
    return note.read_text()
