"""`resight forget`, `check` and `backup`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from resight.app.commands.options import DEFAULT_DB, Db, Video
from resight.app.output.printer import note, say
from resight.app.output.tables import counted, who
from resight.common.escaping import printable
from resight.configs import ResightError
from resight.memory import Memory

FAULTY = 1  # exit status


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
