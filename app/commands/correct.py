"""`resight name`, `merge`, `split` and `settle`."""

from typing import Annotated

from typer import Argument, Option

from resight.app.commands.options import DEFAULT_DB, LARGEST, Db, Since, Until, Video, Which
from resight.app.output.printer import say
from resight.app.output.tables import summary
from resight.configs import ResightError
from resight.memory import Memory

_NAMED_NEW = "SELECT id FROM objects WHERE name LIKE 'new'"


def name(
    which: Which,
    name: Annotated[str, Argument(metavar="NAME", help="An empty one takes the name away.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Name an object. The name then works wherever its id does."""
    say(summary(Memory(db).name(which, name)))


def merge(
    which: Which,
    into: Annotated[str, Argument(metavar="INTO", help="The object that it really is.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Say that two objects are one. The first id leads to the second from then on."""
    say(f"Merged into {summary(Memory(db).merge(which, into))}")


def split(
    which: Which,
    sighting: Annotated[
        list[int] | None,
        Option(metavar="ID", min=1, max=LARGEST, help="From `resight sightings`; repeatable."),
    ] = None,
    video: Video = None,
    since: Since = None,
    until: Until = None,
    into: Annotated[
        str | None, Option(metavar="ID", help="Whose they are. By default, a new object's.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Say that some sightings, or a stretch of time, show another object."""
    found = Memory(db).split(
        which, sighting or (), video=video, since=since, until=until, into=into
    )
    say(f"Split off to {summary(found)}")


def settle(
    which: Which,
    answer: Annotated[str, Argument(metavar="new|ID", help="`new`, or the object that it is.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Settle an unsure object: it is new, or one seen before."""
    memory, is_new = Memory(db), answer.casefold() == "new"
    if is_new and (namesakes := list(memory.sql(_NAMED_NEW)[1])):
        raise ResightError(
            f"{answer!r} is also the name of object {namesakes[0][0]}; give that id, or rename it"
        )
    say(f"Settled as {summary(memory.settle(which, None if is_new else answer))}")
