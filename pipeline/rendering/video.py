"""A copy of a video with what the memory now knows of it drawn on."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from resight.common.outputs import check_distinct
from resight.configs import ResightError
from resight.configs.schema import SourceConfig
from resight.memory.queries.evidence import as_box
from resight.memory.queries.footage import labelled_boxes
from resight.memory.records import Box
from resight.memory.store import Connection
from resight.memory.store.database import reader
from resight.memory.store.files import reserved_paths
from resight.pipeline.checkpoint.prior import find_prior
from resight.pipeline.rendering.drawing import annotate
from resight.pipeline.rendering.encoding import RENDER, check_writable, write_video
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.container import STANDARD_INPUT
from resight.pipeline.sources.frame import Frame

LONGEST_NAME = 24  # characters shown

logger = logging.getLogger(__name__)


def render(
    video: str | Path | Source,
    output: str | Path,
    db: str | Path = "resight.db",
    *,
    on_frame: Callable[[int], object] = lambda _: None,
) -> None:
    """Draw ids, names, labels and verdicts on a video that was run into the memory `db`.

    They are the final ones, after every revision and correction. `on_frame` gets frame numbers.
    """
    path = video.path if isinstance(video, Source) else Path(video).expanduser()
    output, db = Path(output).expanduser(), Path(db).expanduser()
    check_render(path, output, db)
    source = video if isinstance(video, Source) else open_source(path, SourceConfig())
    with reader(db).connect() as connection:
        if not (run := find_prior(connection, source).row):
            raise ResightError(f"{source.name} is not in {db}; run it first")
        if not run.finished:
            logger.warning("%s has been run only as far as frame %d", source.name, run.frames)

        def drawn() -> Iterator[Frame]:
            stored = _captioned_boxes(connection, run.id)
            upcoming = next(stored, None)
            for frame in source.frames():
                shown = []
                while upcoming and upcoming[0].frame <= frame.number:
                    if upcoming[0].frame == frame.number:
                        shown.append(upcoming)
                    upcoming = next(stored, None)
                yield replace(frame, image=annotate(frame.image, shown))
                on_frame(frame.number)

        write_video(drawn(), output, source.fps, RENDER)


def check_render(video: Path, output: Path, db: Path) -> None:
    """Refuse a render that could not work or would do harm. Call it before a long run."""
    if video == STANDARD_INPUT or video.is_fifo() or video.is_char_device():
        raise ResightError("a render reads the video twice; save it to a file first")
    check_distinct(output, {video: "video", **reserved_paths(db)})
    check_writable(output, RENDER)


def _captioned_boxes(connection: Connection, video_id: int) -> Iterator[tuple[Box, str]]:
    for row in labelled_boxes(connection, video_id):
        name = f" ({_shortened(row.name)})" if row.name else ""
        yield as_box(row), f"{row.label} {row.object_id}{name}: {row.verdict.replace('_', ' ')}"


def _shortened(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}..."
