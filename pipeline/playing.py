"""The main loop: frames, detections, a recording, and whoever listens."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from threadpoolctl import threadpool_limits

from resight.configs import ResightError
from resight.pipeline.detection import DetectionFile, Detectors
from resight.pipeline.frame import Frame
from resight.pipeline.keeper import Keeper
from resight.pipeline.recording import Recording, Result
from resight.pipeline.sources import Source

Listener = Callable[[Result], object]
Results = Generator[Result, None, None]
Player = Callable[[Recording], Results]  # takes a recording from where it stands to its finish


class VideoError(ResightError):
    """The trouble lies with one video, so others can still be run."""


def play_here(video: Source, detector: Detectors | DetectionFile, recording: Recording) -> Results:
    frames = frames_after(video, recording.frame, recording.time)
    with closing(detector.over(frames, recording.perceiver.schedule)) as detected:
        for frame, found in detected:
            yield recording.add(frame, found)
    yield recording.finish()


def pass_on(results: Results, recording: Recording, keeper: Keeper, on_frame: Listener) -> None:
    # After each small job, the spare threads of BLAS and FAISS spin on cores that others need.
    with closing(results), threadpool_limits(1):
        for result in results:
            keeper.tend_alone(recording)
            try:
                on_frame(result)
            except KeyboardInterrupt:
                if not recording.recorder.checkpoint and not recording.finished:
                    on_frame(recording.finish())  # a pipe cannot be resumed, so it ends here
                raise


def frames_after(video: Source, number: int, time: float) -> Iterator[Frame]:
    try:
        yield from (frame for frame in video.frames(max(number, 1), time) if frame.number > number)
    except ResightError as error:
        raise VideoError(str(error)) from error
