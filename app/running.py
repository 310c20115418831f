"""The commands that process video and detections."""

from __future__ import annotations

import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from typer import Argument, Exit, Option

from resight.app.event_log import DASH, EventLog, event_log
from resight.app.options import ConfigName, Settings
from resight.app.output import note, printable, say, write
from resight.app.tables import counted
from resight.configs import ResightError, load_config
from resight.memory.times import format_seconds

if TYPE_CHECKING:
    from resight.pipeline import Pipeline, Result, Summary
    from resight.pipeline.sources import Source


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
    from resight.pipeline.pipeline import VideoError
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
    with event_log(events) as log:
        for path in paths:
            try:
                source = open_source(path, job.source)
            except ResightError as error:  # one bad file must not hold up the rest
                note(f"resight: {error}")
                failed = True
                continue
            started = time.perf_counter()
            try:
                summary = run_showing_progress(pipeline, source, log, detections, redo)
            except VideoError as error:
                note(f"resight: {error}. {_standing(pipeline, source)}")
                failed = True
                continue
            except KeyboardInterrupt:
                advice = " The same command goes on from there." if source.repeatable else ""
                note(f"resight: stopped in {source.name}. {_standing(pipeline, source)}{advice}")
                raise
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
    log: EventLog,
    detections: Path | None = None,
    redo: bool = False,
) -> Summary:
    from resight.models.progress import counting

    def on_resume(last: Result) -> None:
        note(f"{source.name}: resuming after frame {last.frame}, at {format_seconds(last.time)}")
        log.write_missing(last.events)

    with counting(printable(source.name), source.expected_frames) as reach, _Brake() as brake:

        def on_frame(result: Result) -> None:
            reach(result.frame)
            log.write(result.events)
            brake.between_frames()

        return pipeline.run(
            source, detections=detections, redo=redo, on_frame=on_frame, on_resume=on_resume
        )


def render_showing_progress(source: Source, output: Path, db: Path) -> None:
    from resight.models.progress import counting
    from resight.pipeline.rendering import render

    with counting(printable(output.name), source.expected_frames) as reach:
        render(source, output, db, on_frame=reach)


class _Brake:
    """Once frames flow, puts off Ctrl-C until the one in hand is done. A second acts at once."""

    def __enter__(self) -> Self:
        self._flowing = self._pulled = False
        self._usual = signal.signal(signal.SIGINT, self._pull)
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._usual)

    def between_frames(self) -> None:
        pulled, self._pulled, self._flowing = self._pulled, False, True
        if pulled:
            raise KeyboardInterrupt

    def _pull(self, *_: object) -> None:
        if self._pulled or not self._flowing:
            raise KeyboardInterrupt
        self._pulled = True


def _standing(pipeline: Pipeline, source: Source) -> str:
    video = pipeline.stored(source)
    if video is None:
        return "The memory has nothing of it yet."
    if video.finished:
        return f"The memory has its whole run as video {video.id}."
    return f"The memory has it only up to frame {video.frames}."


def _describe(name: str, summary: Summary, seconds: float) -> str:
    video = summary.video
    found = (
        f"{counted(video.objects, 'object')}: "
        f"{summary.new} new, {summary.seen_before} seen before, {summary.unsure} unsure"
    )
    if summary.skipped:
        how = f", with other settings ({', '.join(summary.changed)})" if summary.changed else ""
        return f"{name}: already run, as video {video.id}{how}; --redo replaces it. {found}"
    frames = video.frames - summary.resumed
    run = counted(frames, "more frame" if summary.resumed else "frame")
    return f"{name}: video {video.id}, {run} in {seconds:.1f} s ({frames / seconds:.1f}/s). {found}"
