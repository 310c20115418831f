"""The commands that process video and detections."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from resight.app.options import ConfigName, Settings
from resight.app.output import note, printable, say, write
from resight.app.tables import counted
from resight.configs import ResightError, load_config
from resight.memory.formats import to_json
from resight.memory.records import Event

if TYPE_CHECKING:
    from resight.pipeline import Pipeline, Result, Summary
    from resight.pipeline.sources import Source

DASH = Path("-")


def run(
    videos: Annotated[
        list[Path] | None,
        Argument(metavar="VIDEO...", help="Files, folders of frames, or - for standard input."),
    ] = None,
    config: ConfigName = "default",
    db: Annotated[Path | None, Option(metavar="FILE", help="The memory [resight.db].")] = None,
    settings: Settings = None,
    detections: Annotated[
        Path | None, Option(metavar="DET.txt", help="MOTChallenge boxes, in place of a detector.")
    ] = None,
    events: Annotated[
        Path | None, Option(metavar="FILE|-", help="Add events to this file, as JSON Lines.")
    ] = None,
    render: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Draw the ids and verdicts on a copy.")
    ] = None,
    redo: Annotated[bool, Option("--redo", help="Replace a video's earlier results.")] = False,
) -> None:
    """Track the objects in videos, and say of each whether it is new or seen before."""
    from resight.pipeline import Pipeline
    from resight.pipeline.rendering import check_render
    from resight.pipeline.sources import open_source

    job = load_config(config, settings or ())
    paths = videos or job.videos
    if not paths:
        raise ResightError("no video to run; name one, or list `videos` in the config")
    if len(paths) > 1 and (detections or render):
        raise ResightError("--detections and --render take one video; run each on its own")

    pipeline = Pipeline(job, db)
    if render:
        check_render(paths[0], render.expanduser(), pipeline.db)
    report = note if events == DASH else say
    failed = False
    with _event_log(events) as log:
        for path in paths:
            try:
                source = open_source(path, job.source)
            except ResightError as error:  # one bad file must not hold up the rest
                note(f"resight: {error}")
                failed = True
                continue
            started = time.perf_counter()
            summary = run_showing_progress(pipeline, source, log, detections, redo)
            report(_describe(source.name, summary, time.perf_counter() - started))
            if render:
                render_showing_progress(source, render, pipeline.db)
    if failed:
        raise Exit(2)


def track(
    detections: Annotated[Path, Argument(metavar="DET.txt", help="MOTChallenge detections.")],
    fps: Annotated[float, Option(metavar="N", help="Frames a second.")],
    min_score: Annotated[float | None, Option(help="The score that starts a track.")] = None,
) -> None:
    """Link boxes into tracks, without video or memory, and print MOTChallenge rows."""
    from resight.pipeline.motchallenge import track_file
    from resight.pipeline.tracking import MIN_SCORE

    rows = track_file(detections, fps, MIN_SCORE if min_score is None else min_score)
    write(f"{row}\n" for row in rows)


def run_showing_progress(
    pipeline: Pipeline,
    source: Source,
    on_event: Callable[[Event], object],
    detections: Path | None = None,
    redo: bool = False,
) -> Summary:
    from resight.models.progress import counting

    with counting(printable(source.name), source.expected_frames) as reach:

        def on_frame(result: Result) -> None:
            reach(result.frame)
            for event in result.events:
                on_event(event)

        return pipeline.run(source, detections=detections, redo=redo, on_frame=on_frame)


def render_showing_progress(source: Source, output: Path, db: Path) -> None:
    from resight.models.progress import counting
    from resight.pipeline.rendering import render

    with counting(printable(output.name), source.expected_frames) as reach:
        render(source, output, db, on_frame=reach)


@contextmanager
def _event_log(path: Path | None) -> Iterator[Callable[[Event], object]]:
    if path is None:
        yield lambda _: None
    elif path == DASH:
        yield lambda event: print(to_json(event), file=sys.stdout, flush=True)
    else:
        try:
            file = path.open("a", encoding="utf-8")
        except OSError as error:
            raise ResightError(f"cannot write {path}: {error.strerror}; check the path") from None
        with file:
            yield lambda event: print(to_json(event), file=file, flush=True)


def _describe(name: str, summary: Summary, seconds: float) -> str:
    video = summary.video
    found = (
        f"{counted(video.objects, 'object')}: "
        f"{summary.new} new, {summary.seen_before} seen before, {summary.unsure} unsure"
    )
    if summary.skipped:
        return f"{name}: already run, as video {video.id}; --redo replaces it. {found}"
    pace = f"{counted(video.frames, 'frame')} in {seconds:.1f} s ({video.frames / seconds:.1f}/s)"
    return f"{name}: video {video.id}, {pace}. {found}"
