"""One run of one file: skipping, starting, resuming, extending or replacing its video."""

from __future__ import annotations

import logging
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from resight.memory.maintenance.erasures import Erased, lift_erasures
from resight.memory.store.schema import videos
from resight.memory.store.timeline import AnyRow
from resight.memory.writing.file_versions import drop_longer_versions
from resight.memory.writing.journal import Journal, discard_journal
from resight.memory.writing.redo import delete_video, keep_place
from resight.memory.writing.writer import MemoryWriter
from resight.models.cache import short_hash
from resight.pipeline.checkpoint import pickling, redoing, resuming
from resight.pipeline.checkpoint.prior import Action, find_prior
from resight.pipeline.reid.spaces import check_spaces
from resight.pipeline.runners.playing import Listener, VideoError
from resight.pipeline.runners.summary import Summary, summarise, summarise_skipped
from resight.pipeline.session import Result, Session
from resight.pipeline.sources import Source
from resight.pipeline.tracklets import DetectorSpec

if TYPE_CHECKING:
    from resight.pipeline.pipeline import Pipeline

logger = logging.getLogger(__name__)


class FileRun:
    def __init__(
        self,
        pipeline: Pipeline,
        connection: Connection,
        source: Source,
        settings: resuming.Settings,
        *,
        redo: bool,
        unforget: bool,
    ) -> None:
        self._pipeline, self._connection, self._source = pipeline, connection, source
        self._settings, self._redo, self._unforget = settings, redo, unforget
        self._prior = prior = find_prior(connection, source)
        self._erased = Erased() if unforget else prior.erased
        self._changed = resuming.changed_settings(prior, settings)
        self.action = prior.action(redo, unforget)
        if self.action in (Action.RESUME, Action.EXTEND) and self._changed:
            if not redo:
                raise VideoError(
                    f"{source.name} was begun with other settings ({', '.join(self._changed)}); "
                    "give the same to resume it, or --redo to start again"
                )
            self.action = Action.REPLACE
        prior.remember_version(connection)

    def skip(self, on_resume: Listener) -> Summary:
        row = self._prior.row
        if row and row.finished:
            self._tell_last_commit(row, on_resume)
            resuming.release(self._connection, row.id)
        return summarise_skipped(self._connection, self._prior, self._changed)

    def begin(self, specs: list[DetectorSpec], on_resume: Listener) -> Session:
        """A recording that stands where the frames are to go on from."""
        row, session = self._prior.row, None
        if row and self.action is not Action.REPLACE:
            session = self._go_on(row, specs, on_resume)
        if not session:
            session = self._replace(row, specs, on_resume) if row else self._start(specs)
        if self._source.repeatable:
            session.writer.checkpoint = partial(pickling.dump, session)
        return session

    def end(self, session: Session, resumed: int) -> Summary:
        if session.writer.instead_of_commit:
            discard_journal(self._pipeline.db)
        resuming.release(self._connection, session.writer.video_id)
        return summarise(self._connection, session.writer.video_id, resumed)

    def _start(self, specs: list[DetectorSpec], **columns: Any) -> Session:
        source, version = self._source, self._prior.version
        drop_longer_versions(self._connection, version)
        if self._unforget:
            lift_erasures(self._connection, version.original)
        return self._pipeline.begin(
            self._connection,
            specs,
            self._pipeline.config.camera,
            source.start,
            erased=self._erased,
            fingerprint=version.original,
            width=source.width,
            height=source.height,
            **self._describe(),
            **columns,
        )

    def _replace(self, row: AnyRow, specs: list[DetectorSpec], on_resume: Listener) -> Session:
        """In one transaction, so that readers have the old results until the new are whole."""
        keep_place(self._connection, row)
        delete_video(self._connection, row.id)
        session = self._start(specs, follows=row.follows)
        left_out = self._erased.until, [each.tobytes() for each in self._erased.trajectories]
        key = short_hash(self._source.fingerprint, row.id, self._settings, left_out)
        journal = Journal(self._pipeline.db, key)
        redoing.replay(journal, session, self._pipeline.embedders)
        redoing.keep_journal(journal, session)
        if session.frame:
            on_resume(Result(session.frame, session.time, [], []))
        return session

    def _go_on(self, row: AnyRow, specs: list[DetectorSpec], on_resume: Listener) -> Session | None:
        """Go on exactly, or else with new tracks, unless a redo allows starting again."""
        pipeline, config = self._pipeline, self._pipeline.config
        writer = MemoryWriter(self._connection, None, row.id)
        session = resuming.restore(writer, pipeline.embedders)
        if self._redo and not session:
            return None
        check_spaces(self._connection, config, pipeline.embedders, specs)
        if self._prior.may_have_grown:
            writer.change(videos, row.id, **self._describe())
        if not session:
            if not row.finished:
                logger.warning(
                    "%s: the memory or resight has changed since the run stopped, so all tracks "
                    "break after frame %d; --redo would start again",
                    *(row.name, row.frames),
                )
            perceiver = pipeline.perceiver(specs, self._erased)
            session = Session(perceiver, writer, config.zones_of(config.camera))
            last = self._prior.last_frame if self._prior.may_have_grown else row.frames
            session.reopen(last, row.duration, len(specs))
        self._tell_last_commit(row, on_resume)
        return session

    def _describe(self) -> dict[str, Any]:
        """The columns of `videos` that a later version of the file may change."""
        path = self._source.path
        return {
            "name": self._source.name,
            "path": str(path.resolve()) if path.exists() else None,
            "settings": self._settings,
        }

    def _tell_last_commit(self, row: AnyRow, on_resume: Listener) -> None:
        if last := resuming.last_commit(self._connection, row):
            on_resume(last)
