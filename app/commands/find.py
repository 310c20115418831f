"""`resight find`: search by photo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from resight.app.commands.options import DEFAULT_DB, Db, Format
from resight.app.output.printer import Printer, say
from resight.app.output.tables import Tables, who
from resight.memory import Memory

if TYPE_CHECKING:
    from resight.pipeline import Finding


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
