"""`resight train`: training a detector."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from resight.app.commands.options import Settings
from resight.app.output.printer import note, say
from resight.configs import ResightError
from resight.configs.training import load_training_config


def train(
    labels: Annotated[
        list[Path] | None,
        Argument(metavar="[LABELS]...", help="Memories, COCO files or MOTChallenge sequences."),
    ] = None,
    config: Annotated[
        Path | None, Option("--config", "-c", metavar="FILE.yaml", help="A training job.")
    ] = None,
    db: Annotated[
        Path | None, Option(metavar="FILE", help="A memory to learn from [resight.db].")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where the detector goes [trained].")
    ] = None,
    settings: Settings = None,
    redo: Annotated[
        bool, Option("--redo", help="Start again, and replace an earlier result.")
    ] = False,
) -> None:
    """Teach a small, fast detector your own scene, or fine-tune one on your own classes.

    The same command resumes a training that was interrupted.
    """
    sources = (*(labels or ()), *([db] if db else ()))
    if job_file := next((path for path in sources if path.suffix in (".yaml", ".yml")), None):
        raise ResightError(f"{job_file} is a job, not labels; give it with -c")
    given = {key: value for key, value in {"labels": sources, "output": output}.items() if value}
    job = load_training_config(config, settings or ()).model_copy(update=given)

    from resight import training
    from resight.training.display import showing

    try:
        with showing() as show:
            report = training.train(job, redo=redo, on_progress=show)
    except KeyboardInterrupt:
        note("Interrupted. The same command, without --redo, goes on from here.")
        raise
    for line in report.lines():
        say(line)
