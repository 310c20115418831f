"""The commands that put a memory right, and look after it."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from resight.app.commands.options import DEFAULT_DB, LARGEST, Db, Since, Until, Video, Which
from resight.app.output.printer import note, say
from resight.app.output.tables import counted, summary, who
from resight.common.escaping import printable
from resight.configs import ResightError
from resight.memory import Memory

FAULTY = 1  # exit status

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


def forget(
    which: Annotated[str | None, Argument(metavar="[ID]", help="An object's id or name.")] = None,
    video: Video = None,
    before: Annotated[str | None, Option(metavar="DATE", help="A date or a clock time.")] = None,
    wipe: Annotated[
        bool, Option("--wipe", help="Only finish wiping, after a `forget` that was cut short.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Erase an object, a video, or all before a date, with its crops and vectors."""
    if sum(choice is not None for choice in (which, video, before)) + wipe != 1:
        raise ResightError("say what to forget: one of an object's ID, --video or --before")
    memory = Memory(db)
    if wipe:
        memory.wipe()
        say("Wiped")
        return
    if which is not None:
        what = f"object {which}" if memory.is_dormant(which) else who(memory.object(which))
    else:
        what = f"all before {before}" if video is None else memory.video(video).name
    if sys.stdin.isatty() and not yes:
        confirm(printable(f"Forget {what} for good?"), abort=True, err=True)
    gone = memory.forget(which, video=video, before=before)
    counts = (gone.objects, "object"), (gone.sightings, "sighting"), (gone.videos, "video")
    say(f"Forgot {what}: {', '.join(counted(*count) for count in counts)}")


def check(db: Db = DEFAULT_DB) -> None:
    """Verify the file and the memory's rules. Exits 1 if anything is wrong."""
    problems = Memory(db).check()
    for line in problems or [f"{db} is sound"]:
        say(line)
    if problems:
        note(f"resight: {db} has faults; restore it from a backup")
        raise Exit(FAULTY)


def backup(
    destination: Annotated[Path, Argument(metavar="FILE", help="A new file.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Copy a memory to one file, even while a run is writing to it."""
    Memory(db).backup(destination)
    say(f"Copied {db} to {destination}")
