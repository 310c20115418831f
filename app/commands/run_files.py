"""`resight run` on recordings: one after another, with progress and a line for each."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from resight.app.output.event_log import EventLog
from resight.app.output.printer import note
from resight.app.output.tables import counted
from resight.app.process.deferred_stop import DeferredStop
from resight.configs import ResightError
from resight.memory.store.times import format_seconds

if TYPE_CHECKING:
    from resight.pipeline import Archive, Pipeline, Result, Summary
    from resight.pipeline.runners.archive import Job
    from resight.pipeline.sources import Source


def run_batch(pipeline: Pipeline, archive: Archive, log: EventLog, render: Path | None) -> bool:
    """Return whether all went well. One bad file does not hold up the rest."""
    with closing(iter(archive)) as jobs:
        failures = sum(not _run_job(pipeline, job, log, render) for job in jobs)
    return not failures


def render_showing_progress(source: Source, output: Path, db: Path) -> None:
    from resight.models.progress import counting
    from resight.pipeline.rendering import render

    with counting(output.name, source.expected_frames) as reach:
        render(source, output, db, on_frame=reach)


def found(summary: Summary) -> str:
    return (
        f"{counted(summary.video.objects, 'object')}: "
        f"{summary.new} new, {summary.seen_before} seen before, {summary.unsure} unsure"
    )


def _run_job(pipeline: Pipeline, job: Job, log: EventLog, render: Path | None) -> bool:
    from resight.pipeline import VideoError

    try:
        source = job.source
    except ResightError as error:
        note(f"resight: {error}")
        return False
    started = time.perf_counter()
    try:
        summary = run_showing_progress(job.run, source, log)
    except VideoError as error:
        note(f"resight: {error}. {_standing(pipeline, source)}")
        return False
    except KeyboardInterrupt:
        advice = " The same command goes on from there." if source.repeatable else ""
        note(f"resight: stopped in {source.name}. {_standing(pipeline, source)}{advice}")
        raise
    log.report(_describe(source.name, summary, time.perf_counter() - started))
    if render and not summary.forgotten:
        render_showing_progress(source, render, pipeline.db)
    return True


def run_showing_progress(run: Callable[..., Summary], source: Source, log: EventLog) -> Summary:
    from resight.models.progress import counting

    def on_resume(last: Result) -> None:
        note(f"{source.name}: resuming after frame {last.frame}, at {format_seconds(last.time)}")
        log.write_missing(last.events)

    with counting(source.name, source.expected_frames) as reach, DeferredStop() as stop:

        def on_frame(result: Result) -> None:
            reach(result.frame)
            log.write(result.events)
            stop.between_frames()

        return run(on_frame=on_frame, on_resume=on_resume)


def _standing(pipeline: Pipeline, source: Source) -> str:
    video = pipeline.stored(source)
    if video is None:
        return "The memory has nothing of it yet."
    if video.finished:
        return f"The memory keeps a whole run of it, as video {video.id}."
    return f"The memory has it only up to frame {video.frames}."


def _describe(name: str, summary: Summary, seconds: float) -> str:
    video = summary.video
    if summary.forgotten:
        return f"{name}: skipped, as it was forgotten; --unforget stores it again"
    if summary.partial_copy:
        return f"{name}: skipped, as it is only the start of video {video.id}, {video.name}"
    if summary.skipped:
        how = f", with other settings ({', '.join(summary.changed)})" if summary.changed else ""
        done = f"already run, as video {video.id}{how}; --redo replaces it"
    else:
        frames = video.frames - summary.resumed
        run = counted(frames, "more frame" if summary.resumed else "frame")
        done = f"video {video.id}, {run} in {seconds:.1f} s ({frames / seconds:.1f}/s)"
    return f"{name}: {done}. {found(summary)}"
