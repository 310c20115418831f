"""`resight run` on live cameras."""

import re
import signal
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from resight.app.commands.run_files import found
from resight.app.output.event_log import EventLog
from resight.app.output.printer import note
from resight.app.output.tables import counted
from resight.app.process import signals
from resight.app.process.deferred_stop import DeferredStop
from resight.configs import Config

if TYPE_CHECKING:
    from resight.pipeline import Live, Result, Summary
    from resight.pipeline.runners.live import Camera

FIRST_REPORT_SECONDS = 10.0  # before it is said how a camera fares; the waits then double
MAX_REPORT_SECONDS = 3600.0

_NAMED = re.compile(r"(\w[\w .-]*)=(.+)", re.DOTALL)


def as_cameras(
    arguments: Sequence[str], config: Config, may_drop: bool
) -> list[str | tuple[str, str]]:
    """The arguments as `Live` takes them, or none if they are all recordings."""
    from resight.pipeline.runners.live import is_camera
    from resight.pipeline.sources.pipes import comes_in_real_time, is_pipe

    def split(argument: str) -> str | tuple[str, str]:
        named = _NAMED.fullmatch(argument)
        live = named and (is_camera(named[2]) or is_pipe(Path(named[2])))
        return (named[1], named[2]) if named and live else argument

    cameras = list(map(split, arguments))
    if any(isinstance(each, tuple) or is_camera(each) for each in cameras):
        return cameras
    if not may_drop or not all(is_pipe(Path(each)) for each in arguments):
        return []
    live = config.source.live
    return cameras if (comes_in_real_time(Path(arguments[0])) if live is None else live) else []


def watch(live: Live, log: EventLog) -> bool:
    """Return whether all cameras worked. SIGTERM is the ordinary end of a service."""
    reports = _Reports()

    def on_video(camera: Camera, summary: Summary) -> None:
        video = summary.video
        frames = f"{counted(video.frames, 'frame')} in {video.duration:.1f} s"
        dropped = f"{camera.connections[0].dropped} dropped"
        log.report(f"{camera.name}: video {video.id}, {frames}, {dropped}. {found(summary)}")

    with DeferredStop(live.stop) as stop:
        stop.armed = True
        live.run(lambda event: log.write([event]), reports.on_frame, on_video)
        if signals.received() == signal.SIGTERM:
            stop.pending = False
    return not any(camera.error for camera in live.cameras)


class _Reports:
    """Says that a camera is being watched, and now and then how much of it is dropped."""

    def __init__(self) -> None:
        self._last: dict[Camera, tuple[float, float, int, int]] = {}

    def on_frame(self, camera: Camera, _: Result) -> None:
        now = monotonic()
        if camera not in self._last:
            note(f"{camera.name}: watching")
            self._last[camera] = now, FIRST_REPORT_SECONDS, 0, 0
        then, wait, frames, dropped = self._last[camera]
        if now - then >= wait:
            self._last[camera] = (
                now,
                min(2 * wait, MAX_REPORT_SECONDS),
                camera.frames,
                camera.dropped,
            )
            frames, dropped = camera.frames - frames, camera.dropped - dropped
            if dropped:
                note(
                    f"{camera.name}: dropped {dropped} of the last {frames} frames; running "
                    f"{(frames - dropped) / (now - then):.1f} a second, {camera.delay:.1f} s behind"
                )
