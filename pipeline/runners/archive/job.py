"""`Job`: one video of an archive."""

from functools import cached_property
from pathlib import Path

from resight.pipeline.runners.components import Components
from resight.pipeline.runners.file import FrameLoop, Listener, run_file
from resight.pipeline.runners.file_start import FileRequest
from resight.pipeline.runners.summary import Summary
from resight.pipeline.sources import Source, open_source


class Job:
    """One video of an archive. It can use the cluster until the next job is asked for."""

    def __init__(
        self,
        pipeline: Components,
        path: Path,
        detections: Path | None,
        redo: bool,
        unforget: bool,
        newest_old_video: int | None = None,
    ) -> None:
        """A video with a higher id than `newest_old_video` has been redone by this archive."""
        self.path = path
        self.detections = detections
        self.unforget = unforget
        self.loop: FrameLoop | None = None  # while the cluster perceives for it
        self._pipeline = pipeline
        self._redo, self._newest_old_video = redo, newest_old_video

    @cached_property
    def source(self) -> Source:
        return open_source(self.path, self._pipeline.config.source)

    @property
    def redo(self) -> bool:
        """False for a video that an interrupted redo of the same archive has already replaced."""
        if self._newest_old_video is None:
            return self._redo
        pipeline = self._pipeline
        prior = pipeline.prior(self.source)
        if not prior.row or prior.row.id <= self._newest_old_video:
            return True
        settings = pipeline.settings(pipeline.config.camera, self.detections)
        return bool(prior.changed_settings(settings))

    def run(
        self, on_frame: Listener = lambda _: None, on_resume: Listener = lambda _: None
    ) -> Summary:
        """As `Pipeline.run`. From a cluster, `on_frame` gets only progress and events."""
        request = FileRequest(self.source, self.detections, self.redo, self.unforget)
        return run_file(self._pipeline, request, on_frame, on_resume, self.loop)
