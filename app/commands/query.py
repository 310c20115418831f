"""The commands that read a memory: listings, `history`, `at`, `sql` and `export`."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast

from typer import Argument, Option

from resight.app.commands.options import (
    DEFAULT_DB,
    After,
    Db,
    Format,
    Label,
    Limit,
    Name,
    Object,
    Relation,
    Since,
    State,
    Until,
    Verdict,
    Video,
    Which,
    Zone,
)
from resight.app.output.printer import Printer, note, say, write
from resight.app.output.tables import Tables, counted, summary
from resight.configs import ResightError
from resight.memory import Memory, records
from resight.memory.queries.filters import Filters, Scope


def videos(
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """List the videos that have been run, earliest first."""
    memory, printer = Memory(db), Printer(format, limit)
    found = memory.videos(limit=printer.fetch, after=after)
    printer.page(found, Tables(memory).videos(), records.Video)


def objects(
    label: Label = None,
    name: Name = None,
    video: Video = None,
    since: Since = None,
    until: Until = None,
    verdict: Verdict = None,
    zone: Zone = None,
    state: State = None,
    relation: Relation = None,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """List objects, with their visits and time in view."""
    memory, printer = Memory(db), Printer(format, limit)
    found = memory.objects(limit=printer.fetch, after=after, **_filters(locals()))
    printer.page(found, Tables(memory).objects(), records.Object)


def events(
    type: Annotated[
        list[str] | None,
        Option(help="new, seen_before, unsure, revised, left, state or relation; repeatable."),
    ] = None,
    object: Object = None,
    label: Label = None,
    name: Name = None,
    video: Video = None,
    since: Since = None,
    until: Until = None,
    verdict: Verdict = None,
    zone: Zone = None,
    state: State = None,
    relation: Relation = None,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """List what happened: arrivals, departures, revisions, states and relations."""
    memory, printer = Memory(db), Printer(format, limit)
    types = [word for words in type or () for word in words.split(",")]
    found = memory.events(type=types, limit=printer.fetch, after=after, **_filters(locals()))
    printer.page(found, Tables(memory).events(), records.Event)


def history(
    which: Which,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    skip: Annotated[int, Option(min=0, metavar="N", help="Leave out the latest N visits.")] = 0,
) -> None:
    """Tell one object's life, ending with where it was last seen and what last touched it."""
    memory, printer = Memory(db), Printer(format, limit)
    life, tables = memory.history(which, limit=printer.most, skip=skip), Tables(memory)
    if format == "table":
        say(summary(life.object))
        printer.records(life.timeline, tables.timeline())
        for line in tables.ending(life.whereabouts):
            say(line)
    else:
        kinds = records.Visit, records.State, records.Relation, records.Whereabouts
        printer.records([*life.timeline, life.whereabouts], {}, *kinds)
    if earlier := life.earlier_visits:
        onward = f"--skip {life.object.visits - earlier}"
        note(f"{counted(earlier, 'earlier visit')} not shown: add --limit 0 for all, or {onward}.")


def sightings(
    which: Which,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """List one object's sightings, with the evidence for each."""
    memory, printer = Memory(db), Printer(format, limit)
    found = memory.sightings(which, limit=printer.fetch, after=after)
    printer.page(found, Tables(memory).sightings(), records.Sighting)


def unsure(
    label: Label = None,
    video: Video = None,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """List the objects that wait to be settled, with what each might be."""
    memory, printer = Memory(db), Printer(format, limit)
    found = memory.unsure(label=label, video=video, limit=printer.fetch, after=after)
    printer.page(found, Tables(memory).unsure(), records.Unsure)


def at(
    time: Annotated[
        str, Argument(metavar="TIME", help="A clock time, a time in the video, or now.")
    ],
    video: Video = None,
    label: Label = None,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
    after: After = None,
) -> None:
    """Show the scene as it was then known: what was in view, and where the rest was last."""
    memory, printer = Memory(db), Printer(format, limit)
    found = memory.at(time, video, label=label, limit=printer.fetch, after=after)
    printer.page(found, Tables(memory).scene(), records.Whereabouts)


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT statement.")],
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Limit = None,
) -> None:
    """Ask in read-only SQL.

    The views are videos, objects, visits, sightings, boxes, views, states, relations and events.
    """
    Printer(format, limit).rows(*Memory(db).sql(query))


def export(
    format: Annotated[
        Literal["mot", "csv", "jsonl", "coco", "vectors", "crops"],
        Option(case_sensitive=False, help="The first four are boxes, the others are views."),
    ] = "csv",
    video: Video = None,
    object: Object = None,
    label: Label = None,
    since: Since = None,
    until: Until = None,
    every: Annotated[
        str | None, Option(metavar="TIME", help="One box for each object this often, such as 1s.")
    ] = None,
    folder: Annotated[Path | None, Option(metavar="DIR", help="Where crops go.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write boxes or vectors to standard output, or crops to a folder. Ids are object ids."""
    scope = Scope(video=video, object=object, label=label, since=since, until=until)
    if every and format in ("vectors", "crops"):
        raise ResightError(f"--every thins out boxes, not {format}; leave it out")
    if (format == "crops") != (folder is not None):
        raise ResightError("--format crops and --folder go together; give both or neither")
    if folder is None:
        write(Memory(db).export(format, every=every, **scope))
    else:
        say(f"Saved {Memory(db).export_crops(folder, **scope)} crops in {folder}")


def _filters(arguments: dict[str, Any]) -> Filters:
    """Those of a command's arguments that are filters."""
    return cast(Filters, {key: arguments.get(key) for key in Filters.__annotations__})
