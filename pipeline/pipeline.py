"""`Pipeline`: videos in, verdicts in the memory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from resight.memory.queries.listings import get_video
from resight.memory.records import Video
from resight.memory.store.database import reader, writing
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.feed import Feed
from resight.pipeline.runners.file import Listener, run_file
from resight.pipeline.runners.file_start import FileRequest
from resight.pipeline.runners.summary import Summary
from resight.pipeline.sources import Source, open_source
from resight.pipeline.sources.source import start_clock


class Pipeline(Components):
    """Runs videos into one memory. `Live` and `Archive` take one for cameras and folders."""

    def run(
        self,
        video: str | Path | Source,
        *,
        detections: str | Path | None = None,
        redo: bool = False,
        unforget: bool = False,
        on_frame: Listener = lambda _: None,
        on_resume: Listener = lambda _: None,
    ) -> Summary:
        """Run a file or a folder of frames, or as much of it as the memory lacks.

        `detections` is a MOTChallenge file to use in place of the detector. `redo` replaces the
        video's earlier results, and `unforget` stores again what was forgotten of it.
        `on_frame` gets each frame's result, and one more for the end.
        `on_resume` first gets an interrupted run's last commit, whose events it may have heard.
        """
        if not isinstance(video, Source):
            video = open_source(video, self.config.source)
        return run_file(self, FileRequest(video, detections, redo, unforget), on_frame, on_resume)

    @contextmanager
    def feed(self, name: str = "feed", start: datetime | None = None) -> Iterator[Feed]:
        """Take one video a frame at a time. `start` is the clock time of its time 0."""
        source = self.config.source
        clock = start_clock(source.model_copy(update={"start": start or source.start}))
        with writing(self.db) as connection, closing(Feed(self, connection, name, clock)) as feed:
            yield feed

    def stored(self, video: Source) -> Video | None:
        """The memory's record of a video, if it has one."""
        if not (row := self.prior(video).row):
            return None
        with reader(self.db).connect() as connection:
            return get_video(connection, row.id)
