"""What the memory already holds of a file, and what a run of it therefore has to do."""

from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from resight.configs import ResightError
from resight.configs.schema import SourceConfig
from resight.memory.maintenance.erasures import Erased, erased_from
from resight.memory.queries.instants import FOREVER
from resight.memory.queries.lookup import video_with
from resight.memory.store import Connection
from resight.memory.store.timeline import AnyRow
from resight.memory.writing import file_versions
from resight.memory.writing.file_versions import FileVersion
from resight.pipeline.settings import Settings, changed_settings
from resight.pipeline.sources import Source, open_source


class Action(Enum):
    SKIP = auto()
    START = auto()
    RESUME = auto()  # an interrupted run
    EXTEND = auto()  # a finished run, whose file has grown since
    REPLACE = auto()


@dataclass(frozen=True)
class Prior:
    source: Source
    version: FileVersion
    is_new_version: bool  # the memory has not met these very bytes
    most_packets: int  # of any version that it has met
    row: AnyRow | None  # of `videos`
    erased: Erased

    @property
    def is_partial_copy(self) -> bool:
        return bool(self.row) and self.version.packets < self.most_packets

    @property
    def may_have_grown(self) -> bool:
        """Whether it is another version of a recording that the memory has met."""
        return self.is_new_version and self.most_packets > 0

    def action(self, redo: bool, unforget: bool) -> Action:
        restoring = unforget and bool(self.erased)
        if not self.row:
            return Action.SKIP if self._is_forgotten() and not restoring else Action.START
        if self.is_partial_copy:
            return Action.SKIP
        if restoring or (redo and self.row.finished):
            return Action.REPLACE
        if not self.row.finished:
            return Action.RESUME
        return Action.EXTEND if self._has_grown(self.row) else Action.SKIP

    def changed_settings(self, now: Settings) -> list[str]:
        return changed_settings(self.row.settings if self.row else None, now, self.may_have_grown)

    def remember_version(self, connection: Connection) -> None:
        if self.is_new_version:
            source = self.source
            original = self.version.original
            file_versions.add_version(connection, source.fingerprint, original, source.checksums)

    @cached_property
    def last_frame(self) -> int:
        """The number of the last frame that was run, in the file as it is now.

        A file that ended between a frame and its B-frames has since gained those before it.
        """
        assert self.row
        return max(self.row.frames, bisect_right(self.source.scan() or (), self.row.duration))

    def _is_forgotten(self) -> bool:
        longer = 0 < self.most_packets < self.version.packets
        return bool(self.erased.video_id) and (self.erased.until >= FOREVER or not longer)

    def _has_grown(self, row: AnyRow) -> bool:
        if not self.may_have_grown:
            return False
        frames = self.source.frames(self.last_frame, row.duration)
        return any(frame.time > row.duration for frame in frames)


def no_prior(source: Source) -> Prior:
    """For a pipe, and for a file where there is no memory yet."""
    version = FileVersion(source.fingerprint, len(source.checksums) if source.repeatable else 0)
    return Prior(source, version, source.repeatable, most_packets=0, row=None, erased=Erased())


def find_prior(connection: Connection, source: Source) -> Prior:
    if not source.repeatable:
        return no_prior(source)
    known = file_versions.known_version(connection, source.fingerprint)
    version = known or _identify(connection, source)
    return Prior(
        source,
        version,
        is_new_version=not known,
        most_packets=file_versions.most_packets(connection, version.original),
        row=video_with(connection, version.original),
        erased=erased_from(connection, version.original),
    )


def reopen(connection: Connection, video: AnyRow) -> Source | None:
    """A video's source, if its file is where it was and still holds all that was run."""
    if not (source := _open_stored(video)):
        return None
    prior = find_prior(connection, source)
    return source if prior.row and prior.row.id == video.id and not prior.is_partial_copy else None


def _identify(connection: Connection, source: Source) -> FileVersion:
    """The version that a file with a new fingerprint is, of a known recording or of its own."""
    checksums = source.checksums
    if original := _fingerprint_in_0001(connection, source):
        return FileVersion(original, len(checksums))
    related = file_versions.related_version(connection, checksums, str(source.path.resolve()))
    return related or FileVersion(source.fingerprint, len(checksums))


def _fingerprint_in_0001(connection: Connection, source: Source) -> str | None:
    """The hash of samples under which the memory holds this file, if it does."""
    older = file_versions.unversioned(connection)
    if not older or (sampled := source.sampled_fingerprint()) not in older:
        return None
    # Samples can agree by chance, so the file that was run decides if it is still there.
    row = video_with(connection, sampled)
    theirs = _open_stored(row) if row and row.path != str(source.path.resolve()) else None
    if theirs and theirs.sampled_fingerprint() == sampled:
        return sampled if theirs.fingerprint == source.fingerprint else None
    return sampled


def _open_stored(video: AnyRow) -> Source | None:
    path = Path(video.path or "")
    if video.path and (path.is_file() or path.is_dir()):
        fps = (video.settings or {}).get("source", {}).get("fps")
        with suppress(ResightError):
            return open_source(path, SourceConfig(fps=fps))
    return None
