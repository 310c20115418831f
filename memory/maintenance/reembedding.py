"""Moving stored views to another embedding space. The pipeline computes the vectors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, ScalarSelect, Select, bindparam, select, update
from sqlalchemy.dialects.sqlite import insert

from resight.common.errors import ResightError
from resight.memory.index.files import discard_indexes
from resight.memory.queries.spaces import REEMBEDDING, settings_by_video
from resight.memory.store.checkpoints import discard_checkpoints
from resight.memory.store.schema import objects, sightings, spaces, views
from resight.memory.store.timeline import AnyRow
from resight.memory.writing.videos import update_video


def views_to_move(connection: Connection, label: str, space: str | None) -> Sequence[int]:
    """The ids of a class's views that are not in `space`. None is each view's query space."""
    if space:
        connection.execute(insert(spaces).values(name=space).on_conflict_do_nothing())
        return connection.scalars(_views_of(label).where(views.c.space_id != _id_of(space))).all()
    kinds = _views_of(label).with_only_columns(views.c.query_space_id).order_by(None).distinct()
    query_spaces = connection.scalars(kinds).all()
    if None in query_spaces or len(query_spaces) > 1:
        raise ResightError(
            f"the views of {label} do not all have query embeddings from one detector; "
            "choose another embedder"
        )
    elsewhere = views.c.space_id != views.c.query_space_id
    return connection.scalars(_views_of(label).where(elsewhere)).all()


def begin_move(connection: Connection, labels: Collection[str]) -> None:
    """Mark these classes as between two spaces, so that runs and searches refuse them."""
    if labels:
        discard_indexes(connection)  # vectors are about to change under the same ids
        discard_checkpoints(connection)
    for video_id, settings in settings_by_video(connection).items():
        settings[REEMBEDDING] = sorted({*settings.get(REEMBEDDING, ()), *labels})
        update_video(connection, video_id, settings=settings)


def move_views(
    connection: Connection,
    view_ids: Sequence[int],
    space: str | None,
    embed: Callable[[Sequence[AnyRow]], NDArray[np.float32]],
) -> None:
    """Replace the views' vectors. `embed` gets rows with `id`, `object_id`, `crop` and `query`."""
    rows = connection.execute(
        select(*views.c["id", "query", "crop"], sightings.c.object_id)
        .join(sightings)
        .where(views.c.id.in_(view_ids))
    ).all()
    space_id = _id_of(space) if space else views.c.query_space_id
    connection.execute(
        update(views).where(views.c.id == bindparam("view")).values(space_id=space_id),
        [{"view": row.id, "vector": new} for row, new in zip(rows, embed(rows), strict=True)],
    )


def finish_move(
    connection: Connection, labels: Collection[str], amend: Callable[[dict[str, Any]], None]
) -> None:
    """Lift the marks on these classes, and have `amend` bring each video's settings up to date."""
    for video_id, settings in settings_by_video(connection).items():
        if unfinished := [label for label in settings.pop(REEMBEDDING) if label not in labels]:
            settings[REEMBEDDING] = unfinished
        amend(settings)
        update_video(connection, video_id, settings=settings)


def _views_of(label: str) -> Select[Any]:
    own = select(views.c.id).select_from(objects.join(sightings).join(views))
    return own.where(objects.c.label == label).order_by(views.c.id)


def _id_of(space: str) -> ScalarSelect[int]:
    return select(spaces.c.id).where(spaces.c.name == space).scalar_subquery()
