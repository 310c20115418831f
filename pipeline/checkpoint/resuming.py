"""Going on with a video from its last commit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, select

from resight.configs import Config
from resight.configs.schema import OTHER_CLASSES
from resight.memory.queries.events import events_by_id
from resight.memory.store.schema import checkpoints
from resight.memory.store.timeline import AnyRow
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.checkpoint import pickling
from resight.pipeline.checkpoint.prior import Prior
from resight.pipeline.session import Result, Session
from resight.pipeline.sources.fingerprint import fingerprint_file
from resight.pipeline.tracklets import Embedders

Settings = Mapping[str, Any]  # a video's, as the memory keeps them

INDIFFERENT = {"source": "decoder", "runtime": "device"}  # how the work is done, not what it is


def settings_of(
    config: Config, camera: str | None, detections: str | Path | None = None
) -> Settings:
    """What decides a video's results. The addresses of cameras do not, and may hold passwords."""
    own = config.model_copy(update={"camera": camera, "zones": config.zones_of(camera)})
    settings = own.model_dump(mode="json", exclude={"videos", "cameras", "db", "retention", "ray"})
    if detections and Path(detections).is_file():
        return settings | {"detections": fingerprint_file(Path(detections))}
    return settings | {"detections": detections and "piped"}


def changed_settings(prior: Prior, now: Settings) -> list[str]:
    """The keys that would give other results. One that an older release lacked does not count."""
    before = dict((prior.row and prior.row.settings) or {})
    if prior.may_have_grown and before.get("detections") and now["detections"]:
        del before["detections"]  # a file of boxes has to grow with its video

    def meaning(settings: Settings, key: str) -> object:
        if key == "embedder":  # `reembed` may have put the same choice in other words
            labels = now["classes"] or [OTHER_CLASSES, *before[key], *now[key]]
            return list(map(Config(embedder=settings[key]).embedder_for, labels))
        return settings[key] | {INDIFFERENT[key]: None} if key in INDIFFERENT else settings[key]

    return [key for key in now if key in before and meaning(before, key) != meaning(now, key)]


def last_commit(connection: Connection, video: AnyRow) -> Result | None:
    """Where a run that was cut off stands, with the events that it may not have passed on."""
    own = checkpoints.c.video_id == video.id
    event_ids = connection.scalar(select(checkpoints.c.events).where(own))
    if video.finished and event_ids is None:
        return None
    return Result(video.frames, video.duration, [], events_by_id(connection, event_ids or []))


def restore(writer: MemoryWriter, embedders: Embedders) -> Session | None:
    """The video's recording as of its last commit, unless that has been discarded or is no use."""
    own = checkpoints.c.video_id == writer.video_id
    saved = writer.connection.execute(select(checkpoints).where(own)).first()
    session = pickling.load(saved.state, writer, embedders) if saved else None
    if saved and session and saved.overtaken:
        session.gallery.catch_up()
    return session


def release(connection: Connection, video_id: int) -> None:
    """Let go of a finished video's checkpoint, once its last events have been passed on."""
    connection.execute(delete(checkpoints).where(checkpoints.c.video_id == video_id))
