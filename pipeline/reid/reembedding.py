"""Moving a memory to other embedders, from the crops that it keeps."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from sqlalchemy import Connection, ScalarSelect, bindparam, select, update
from sqlalchemy.dialects.sqlite import insert

from resight.configs import Config, ResightError, load_config
from resight.memory import Memory
from resight.memory.index.files import discard_indexes
from resight.memory.store.database import writing
from resight.memory.store.schema import objects, sightings, spaces, videos, views
from resight.memory.store.timeline import AnyRow
from resight.memory.writing.objects import discard_checkpoints
from resight.models.interface import Embedder, Image
from resight.models.vectors import unit
from resight.pipeline.reid.spaces import ON_THE_MOVE, labels_of, settings_of
from resight.pipeline.tracklets import Embedders

BATCH = 64  # views to a commit, which is all that an interruption loses


@dataclass(frozen=True)
class Moved:
    label: str
    embedder: str
    views: int  # 0 if the class was already in that embedder's space


def reembed(
    config: Config | str | Path = "default",
    db: str | Path | None = None,
    *,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> list[Moved]:
    """Give each of the config's classes, or all if it names none, the embedder that it says.

    After an interruption, runs and searches refuse the memory until this has been called again.
    """
    config = config if isinstance(config, Config) else load_config(config)
    with writing(Memory(db or config.db).path) as connection:
        embedders = Embedders(config)
        labels = labels_of(connection, config.classes)
        if own := next(filter(embedders.defaults_to_queries, labels), None):
            # Read as `query`, it would move a teacher's memory to the teacher's frozen queries.
            raise ResightError(
                f"with this detector, `embedder: auto` means its own queries for {own}, which "
                "cannot be made from crops; name an embedder"
            )
        targets = {label: embedders.for_label(label) for label in labels}
        waiting = {label: _elsewhere(connection, label, to) for label, to in targets.items()}
        _begin(connection, [label for label, view_ids in waiting.items() if view_ids])

        done, total = 0, sum(map(len, waiting.values()))
        for label, view_ids in waiting.items():
            for start in range(0, len(view_ids), BATCH):
                batch = view_ids[start : start + BATCH]
                _move(connection, batch, targets[label])
                connection.commit()
                on_progress(done := done + len(batch), total)
        _finish(connection, labels, config)
    return [
        Moved(label, embedder.name if embedder else "query", len(waiting[label]))
        for label, embedder in targets.items()
    ]


def _elsewhere(connection: Connection, label: str, embedder: Embedder | None) -> Sequence[int]:
    """The views of a class that are not yet in the embedder's space; None stands for queries."""
    own = select(views.c.id).select_from(objects.join(sightings).join(views))
    own = own.where(objects.c.label == label).order_by(views.c.id)
    if embedder:
        connection.execute(insert(spaces).values(name=embedder.space).on_conflict_do_nothing())
        return connection.scalars(own.where(views.c.space_id != _space_id(embedder))).all()
    kinds = own.with_only_columns(views.c.query_space_id).order_by(None).distinct()
    query_spaces = connection.scalars(kinds).all()
    if None in query_spaces or len(query_spaces) > 1:
        raise ResightError(
            f"the views of {label} do not all have query embeddings from one detector; "
            "choose another embedder"
        )
    return connection.scalars(own.where(views.c.space_id != views.c.query_space_id)).all()


def _move(connection: Connection, view_ids: Sequence[int], embedder: Embedder | None) -> None:
    rows = connection.execute(
        select(*views.c["id", "query", "crop"], sightings.c.object_id)
        .join(sightings)
        .where(views.c.id.in_(view_ids))
    ).all()
    if embedder:
        vectors = embedder.embed([_decode(row) for row in rows])
    else:
        vectors = unit(np.stack([row.query for row in rows]))
    space = _space_id(embedder) if embedder else views.c.query_space_id
    connection.execute(
        update(views).where(views.c.id == bindparam("view")).values(space_id=space),
        [{"view": row.id, "vector": vector} for row, vector in zip(rows, vectors, strict=True)],
    )


def _space_id(embedder: Embedder) -> ScalarSelect[int]:
    return select(spaces.c.id).where(spaces.c.name == embedder.space).scalar_subquery()


def _decode(view: AnyRow) -> Image:
    picture = cv2.imdecode(np.frombuffer(view.crop, np.uint8), cv2.IMREAD_COLOR)
    if picture is None:
        raise ResightError(
            f"the crop of view {view.id} is damaged; restore a backup, "
            f"or forget object {view.object_id} and run again"
        )
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), np.uint8)


def _begin(connection: Connection, labels: Collection[str]) -> None:
    if labels:
        discard_indexes(connection)  # vectors are about to change under the same ids
        discard_checkpoints(connection)
    for video_id, settings in settings_of(connection).items():
        settings[ON_THE_MOVE] = sorted({*settings.get(ON_THE_MOVE, ()), *labels})
        connection.execute(update(videos).where(videos.c.id == video_id), {"settings": settings})


def _finish(connection: Connection, labels: Collection[str], config: Config) -> None:
    chosen = {label: config.embedder_for(label) for label in config.classes}
    for video_id, settings in settings_of(connection).items():
        if unfinished := [label for label in settings.pop(ON_THE_MOVE) if label not in labels]:
            settings[ON_THE_MOVE] = unfinished
        settings["embedder"] = settings.get("embedder", {}) | chosen if chosen else config.embedder
        connection.execute(update(videos).where(videos.c.id == video_id), {"settings": settings})
