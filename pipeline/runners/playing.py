"""The main loop: frames, detections, a recording, and whoever listens."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from threadpoolctl import threadpool_limits

from resight.configs import ResightError
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detected, Detectors
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.session import Result, Session
from resight.pipeline.sources import Source
from resight.pipeline.sources.frame import Frame

Listener = Callable[[Result], object]
Results = Generator[Result, None, None]
Player = Callable[[Session], Results]  # takes a recording from where it stands to its finish


class VideoError(ResightError):
    """The trouble lies with one video, so others can still be run."""


def play_here(video: Source, detector: Detectors | DetectionFile, session: Session) -> Results:
    bookmark = session.perceiver.bookmark
    with detected_after(video, detector, session.frame, session.time, bookmark) as detected:
        for frame, found in detected:
            yield session.add(frame, found)
    yield session.finish()


def pass_on(
    results: Results, session: Session, keeper: RetentionPolicy, on_frame: Listener
) -> None:
    # After each small job, the spare threads of BLAS and FAISS spin on cores that others need.
    with closing(results), threadpool_limits(1):
        for result in results:
            keeper.tend_alone(session)
            try:
                on_frame(result)
            except KeyboardInterrupt:
                if not session.writer.checkpoint and not session.finished:
                    on_frame(session.finish())  # a pipe cannot be resumed, so it ends here
                raise


@contextmanager
def detected_after(
    video: Source,
    detector: Detectors | DetectionFile,
    number: int,
    time: float,
    bookmark: Frame | None,
) -> Iterator[Iterator[Detected]]:
    """The frames that follow the one of that `number` and `time`, as an unbroken run gets them."""
    start = (bookmark.number, bookmark.time) if bookmark else (max(number, 1), time)
    with closing(detector.over(_frames(video, *start), bookmark)) as detected:
        yield (
            (frame, found)
            for frame, found in detected
            if frame.number > number and (frame.time > time or not number)
        )


def _frames(video: Source, first: int, time: float) -> Iterator[Frame]:
    try:
        yield from video.frames(first, time)
    except ResightError as error:
        raise VideoError(str(error)) from error
