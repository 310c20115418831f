"""The guard on every file that a command writes: it may replace only resight's own output."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.common.errors import ResightError

OWNER_ONLY = 0o600

IsOwn = Callable[[Path], bool]  # tells from a file's content whether resight wrote it


def check_output(path: Path, kind: str, is_own: IsOwn) -> None:
    """Refuse to write a `kind` of file at `path` if something else is there.

    An empty file holds nothing to lose, and is what `mktemp` leaves.
    """
    if not path.exists():
        return
    if not path.is_file():
        raise ResightError(f"{path} is there and is not a file; choose another name")
    if path.stat().st_size and not is_own(path):
        raise ResightError(
            f"{path} is there and is not {kind} of resight's; choose another name, or remove it"
        )


def check_distinct(output: Path, others: Mapping[Path, str]) -> None:
    """Refuse an output that is one of the command's other files, which are given with their roles.

    These may not exist yet, or may be resight's own, so their content does not protect them.
    """
    for other, role in others.items():
        exist = output.exists() and other.exists()
        if output.samefile(other) if exist else output.resolve() == other.resolve():
            raise ResightError(f"{output} is the {role} itself; choose another name")


@contextmanager
def replacing(path: Path, kind: str, is_own: IsOwn) -> Iterator[Path]:
    """Yield a path to write a file at. It becomes `path` whole, or not at all."""
    check_output(path, kind, is_own)
    with drafting(path.resolve()) as draft:
        yield draft
        check_output(path, kind, is_own)  # the writing may have taken hours
        if path.exists():
            shutil.copymode(path, draft)


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """As `replacing`, for a file or a folder at a place where nothing needs guarding."""
    with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        draft = Path(folder, target.name)
        yield draft
        draft.replace(target)


def starts_with(opening: bytes) -> IsOwn:
    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(opening)) == opening

    return is_own


def never(path: Path) -> bool:
    """For a file that is not replaced even if it is resight's own."""
    return False
