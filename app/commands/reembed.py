"""`resight reembed`: moving a memory to other embedders."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from resight.app.commands.options import ConfigName, Settings
from resight.app.output.printer import note, say
from resight.app.output.tables import counted
from resight.configs import load_config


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
