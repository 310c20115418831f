"""`resight track`: the tracker alone, on a file of detections."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from resight.app.output.printer import write


def track(
    detections: Annotated[Path, Argument(metavar="DET.txt", help="MOTChallenge detections.")],
    fps: Annotated[float, Option(metavar="N", help="Frames a second.")],
    min_score: Annotated[float | None, Option(help="The score that starts a track.")] = None,
) -> None:
    """Link boxes into tracks, without video or memory, and print MOTChallenge rows."""
    from resight.pipeline.runners.track import track_file
    from resight.pipeline.tracking import MIN_SCORE

    rows = track_file(detections, fps, MIN_SCORE if min_score is None else min_score)
    write(f"{row}\n" for row in rows)
