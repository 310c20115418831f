"""Where the run of a file starts: it is skipped, begun, resumed, extended or replaced."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resight.memory.maintenance.erasures import Erased, lift_erasures
from resight.memory.queries.events import events_by_id
from resight.memory.store import Connection
from resight.memory.store.checkpoints import delete_checkpoint, read_checkpoint
from resight.memory.store.timeline import AnyRow
from resight.memory.writing.file_versions import drop_longer_versions
from resight.memory.writing.journal import Journal
from resight.memory.writing.redo import delete_video, keep_place
from resight.memory.writing.videos import update_video
from resight.memory.writing.writer import MemoryWriter
from resight.models.cache import short_hash
from resight.pipeline.checkpoint.prior import Action, find_prior
from resight.pipeline.checkpoint.records import CHECKPOINT, Checkpoint
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.commits import CheckpointCommits, JournalCommits, TimedCommits
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.summary import Summary, summarise_skipped
from resight.pipeline.session import CommitPolicy, Session
from resight.pipeline.sources import Source, VideoError
from resight.pipeline.sources.frame import NO_PIXELS, Frame
from resight.pipeline.tracklets import Perceiver

logger = logging.getLogger(__name__)

Listener = Callable[[Result], object]


@dataclass(frozen=True)
class FileRequest:
    """The arguments of `Pipeline.run` that say what to run."""

    source: Source
    detections: str | Path | None = None
    redo: bool = False
    unforget: bool = False


class FileStart:
    def __init__(
        self,
        components: Components,
        connection: Connection,
        request: FileRequest,
        on_resume: Listener,
    ) -> None:
        self._components, self._connection = components, connection
        self._request, self._source, self._on_resume = request, request.source, on_resume
        self._camera = components.config.camera
        self._settings = components.settings(self._camera, request.detections)
        self._prior = prior = find_prior(connection, request.source)
        self._erased = Erased() if request.unforget else prior.erased
        self._changed = prior.changed_settings(self._settings)
        self.action = prior.action(request.redo, request.unforget)
        if self.action in (Action.RESUME, Action.EXTEND) and self._changed:
            if not request.redo:
                raise VideoError(
                    f"{self._source.name} was begun with other settings "
                    f"({', '.join(self._changed)}); "
                    "give the same to resume it, or --redo to start again"
                )
            self.action = Action.REPLACE
        prior.remember_version(connection)

    def skip(self) -> Summary:
        row = self._prior.row
        if row and row.finished:
            self._repeat_last_commit(row, read_checkpoint(self._connection, row.id))
            delete_checkpoint(self._connection, row.id)
        return summarise_skipped(self._connection, self._prior, self._changed)

    def begin(self, specs: list[DetectorSpec]) -> tuple[Perceiver, Session]:
        """A perceiver and a session that stand where the frames are to go on from."""
        perceiver, row = self._components.perceiver(specs, self._erased), self._prior.row
        if not row:
            policy = CheckpointCommits(perceiver) if self._source.repeatable else TimedCommits()
            return perceiver, self._start(specs, policy)
        resumed = self.action is not Action.REPLACE and self._resume(row, specs, perceiver)
        return perceiver, resumed or self._replace(row, specs, perceiver)

    def _start(self, specs: list[DetectorSpec], policy: CommitPolicy, **columns: Any) -> Session:
        source, version = self._source, self._prior.version
        drop_longer_versions(self._connection, version)
        if self._request.unforget:
            lift_erasures(self._connection, version.original)
        columns |= {"fingerprint": version.original, "width": source.width, "height": source.height}
        writer = self._components.add_video(
            self._connection, self._camera, source.start, **self._description(), **columns
        )
        return self._components.session(writer, specs, self._camera, policy)

    def _replace(self, row: AnyRow, specs: list[DetectorSpec], perceiver: Perceiver) -> Session:
        keep_place(self._connection, row)
        delete_video(self._connection, row.id)
        left_out = self._erased.until, [each.tobytes() for each in self._erased.trajectories]
        key = short_hash(self._source.fingerprint, row.id, self._settings, left_out)
        policy = JournalCommits(perceiver, Journal(self._components.db, key))
        session = self._start(specs, policy, follows=row.follows)
        policy.replay(session)
        if session.frame:
            self._on_resume(Result(session.frame, session.time, [], []))
        return session

    def _resume(
        self, row: AnyRow, specs: list[DetectorSpec], perceiver: Perceiver
    ) -> Session | None:
        """Go on from the checkpoint. Without one, use new tracks, or give None for a redo."""
        saved = read_checkpoint(self._connection, row.id)
        checkpoint = CHECKPOINT.load(saved.state) if saved else None
        if self._request.redo and not checkpoint:
            return None
        if self._prior.may_have_grown:
            update_video(self._connection, row.id, **self._description())
        session = self._session_of(row, specs, perceiver, checkpoint)
        if not checkpoint:
            self._start_new_tracks(row, perceiver, session)
        elif saved and saved.overtaken:
            session.gallery.catch_up()
        self._repeat_last_commit(row, saved)
        return session

    def _session_of(
        self, row: AnyRow, specs: list[DetectorSpec], perceiver: Perceiver, saved: Checkpoint | None
    ) -> Session:
        if saved:
            perceiver.state = saved.perceiver
        return self._components.session(
            MemoryWriter(self._connection, row.id),
            specs,
            self._camera,
            CheckpointCommits(perceiver),
            Gallery(self._connection, saved.gallery if saved else None),
            saved.session if saved else None,
        )

    def _start_new_tracks(self, row: AnyRow, perceiver: Perceiver, session: Session) -> None:
        if not row.finished:
            logger.warning(
                "%s: the memory or resight has changed since the run stopped, so all tracks "
                "break after frame %d; --redo would start again",
                *(row.name, row.frames),
            )
        session.reopen(row.duration)
        # An empty step of the last stored frame tells both where the video stands.
        number = self._prior.last_frame if self._prior.may_have_grown else row.frames
        skipped = [None] * len(perceiver.state.builders)
        session.apply_all([perceiver.observe(Frame(number, row.duration, NO_PIXELS), skipped)])

    def _description(self) -> dict[str, Any]:
        """The columns of `videos` that a later version of the file may change."""
        path = self._source.path
        return {
            "name": self._source.name,
            "path": str(path.resolve()) if path.exists() else None,
            "settings": self._settings,
        }

    def _repeat_last_commit(self, row: AnyRow, saved: AnyRow | None) -> None:
        """Say where a stopped run stands, with the events that it may not have passed on."""
        if saved or not row.finished:
            events = events_by_id(self._connection, saved.events if saved else [])
            self._on_resume(Result(row.frames, row.duration, [], events))
