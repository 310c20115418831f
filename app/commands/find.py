"""The commands that work with a memory's pictures."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from resight.app.commands.options import DEFAULT_DB, ConfigName, Db, Format, Settings
from resight.app.output.printer import Printer, note, say
from resight.app.output.tables import Tables, counted, who
from resight.configs import ResightError, load_config
from resight.memory import Memory

if TYPE_CHECKING:
    from resight.pipeline import Finding

PORT = 8642


def serve(
    db: Db = DEFAULT_DB,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 for any free one.")] = PORT,
) -> None:
    """Browse a memory in a web page on this machine, at a private address."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise ResightError("the viewer needs the `serve` extra; pip install 'resight[serve]'")
    from resight.app.viewer import Viewer

    viewer = Viewer(db, port)
    say(viewer.url)
    note(f"Showing {db} to whoever has that address. Ctrl-C stops.")
    viewer.serve()


def find(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A photo.")],
    whole: Annotated[
        bool, Option("--whole", help="Detect nothing: take the photo for one thing's crop.")
    ] = False,
    db: Db = DEFAULT_DB,
    format: Format = "table",
    limit: Annotated[
        int | None, Option(min=0, metavar="N", help="Rank this many for each thing [5]; 0 for all.")
    ] = None,
) -> None:
    """Have I seen this? Rank the known objects against each thing in a photo."""
    from resight.pipeline.reid.search import CANDIDATES, Finder, Finding

    findings = Finder(db).find(
        image, whole=whole, limit=CANDIDATES if limit is None else limit or None
    )
    printer = Printer(format)
    if format != "table":
        printer.records(findings, {}, Finding)
        return
    columns = {"score": lambda ranked: f"{ranked.score:.2f}", **Tables(Memory(db)).objects()}
    for finding in findings:
        if finding.thing > 1:
            say("")
        say(_answer(finding))
        if finding.candidates:
            printer.records(finding.candidates, columns)


def reembed(
    config: ConfigName = "default",
    db: Annotated[Path | None, Option(metavar="FILE", help="The memory [resight.db].")] = None,
    settings: Settings = None,
) -> None:
    """Move a memory to the config's embedders, from its crops. If cut short, run it again."""
    from resight import pipeline
    from resight.models.progress import counting

    job = load_config(config, settings or ())
    with ExitStack() as stack:
        bar = cache(lambda total: stack.enter_context(counting("Embedding", total)))
        moved = pipeline.reembed(job, db, on_progress=lambda done, total: bar(total)(done))
    for each in moved:
        what = f"{counted(each.views, 'view')} moved to" if each.views else "already with"
        say(f"{each.label}: {what} {each.embedder}")
    if not moved:
        note("This memory has no objects of the config's classes.")


def _answer(finding: Finding) -> str:
    left, top, right, bottom = map(round, finding.box)
    where = f"{finding.label} at ({left}, {top})-({right}, {bottom})"
    if finding.match:
        answer = f"seen before, as {who(finding.match)}"
    elif finding.verdict == "unsure":
        answer = f"unsure, perhaps {who(finding.candidates[0])}"
    else:
        answer = "none matches"
    threshold = f"threshold {finding.threshold:.2f}"
    return f"{where if finding.label else 'the whole photo'}: {answer} ({threshold})"
