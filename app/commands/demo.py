"""`resight demo`: the real pipeline on a staged clip."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from resight.app.commands.run_files import render_showing_progress, run_showing_progress
from resight.app.output.event_log import EventLog
from resight.app.output.printer import Printer, note
from resight.app.output.tables import Tables
from resight.configs import Config
from resight.memory import Memory
from resight.memory.records import VERDICTS

CLIP, RENDER = "resight-demo.mp4", "resight-demo-render.mp4"


def demo(
    db: Annotated[
        Path | None, Option(metavar="FILE", help="A memory to use, in place of a temporary one.")
    ] = None,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Save the clip here, and a render of the result.")
    ] = None,
) -> None:
    """Run a short staged clip, in which a cup and a cat leave and come back."""
    from resight.app.commands.demo_clip import SCRIPT, stage
    from resight.pipeline import Pipeline
    from resight.pipeline.sources import open_source

    with TemporaryDirectory(prefix="resight-demo-") as scratch:
        folder = (keep or Path(scratch)).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        stage(folder / CLIP)
        note("This clip is staged from two photographs: a cup and a cat leave, and come back")
        note("in another place and size. The detector, the memory and the verdicts are real.")

        config = Config(classes=tuple(dict.fromkeys(entrance.thing for entrance in SCRIPT)))
        pipeline = Pipeline(config, db or Path(scratch, "demo.db"))
        source = open_source(folder / CLIP, config.source)
        run = partial(pipeline.run, source, redo=True, unforget=True)
        summary = run_showing_progress(run, source, EventLog())

        memory = Memory(pipeline.db)
        verdicts = memory.events(type=[*VERDICTS, "revised"], video=summary.video.id)
        columns = {
            heading: cell for heading, cell in Tables(memory).events().items() if heading != "id"
        }
        Printer("table").records(verdicts, columns)
        if keep:
            render_showing_progress(source, folder / RENDER, pipeline.db)
            note(f"Saved {folder / CLIP} and {folder / RENDER}")
