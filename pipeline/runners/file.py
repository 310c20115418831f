"""Running a file, a folder of frames or a pipe, frame by frame."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from threadpoolctl import threadpool_limits

from resight.memory.store.checkpoints import delete_checkpoint
from resight.memory.store.database import writing
from resight.pipeline.checkpoint.prior import Action
from resight.pipeline.detection.resuming import DetectionSource, detected_after
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.file_start import FileRequest, FileStart, Listener
from resight.pipeline.runners.retention import RetentionPolicy
from resight.pipeline.runners.summary import Summary, summarise
from resight.pipeline.session import Session, process_frame
from resight.pipeline.sources import Source
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracklets import Perceiver

Results = Generator[Result]
FrameLoop = Callable[[Perceiver, Session], Results]  # from where the two stand to the video's end


def run_file(
    components: Components,
    request: FileRequest,
    on_frame: Listener,
    on_resume: Listener,
    loop: FrameLoop | None = None,
) -> Summary:
    """As `Pipeline.run`. A `loop` has the frames perceived elsewhere than in this process."""
    with writing(components.db) as connection:
        start = FileStart(components, connection, request, on_resume)
        if start.action is Action.SKIP:
            return start.skip()
        detector = components.detector(request.detections)
        perceiver, session = start.begin(detector.specs())
        resumed, retention = session.frame, RetentionPolicy(components.config.retention)
        loop = loop or partial(_local_loop, request.source, detector)

        # After each small job, the spare threads of BLAS and FAISS spin on cores that others need.
        with closing(loop(perceiver, session)) as results, threadpool_limits(1):
            for result in results:
                retention.enforce_alone(session)
                try:
                    on_frame(result)
                except KeyboardInterrupt:
                    if not request.source.repeatable and not session.finished:
                        on_frame(session.finish(perceiver.finish()))  # a pipe cannot be resumed
                    raise
        delete_checkpoint(connection, session.writer.video_id)  # its last events were passed on
        return summarise(connection, session.writer.video_id, resumed)


def _local_loop(
    video: Source, detector: DetectionSource, perceiver: Perceiver, session: Session
) -> Results:
    last = FrameTime(session.frame, session.time)
    with detected_after(video, detector, last, perceiver.state.bookmark) as detected:
        for frame, detections in detected:
            yield process_frame(perceiver, session, frame, detections)
    yield session.finish(perceiver.finish())
