"""Which embedding space each class is stored in, and with which settings videos were run."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from resight.common.errors import ResightError
from resight.memory.queries.lookup import LIVING
from resight.memory.store.schema import objects, sightings, spaces, videos, views

SAMPLED_VIEWS = 100  # of a class's latest objects, which tell its space
REEMBEDDING = "reembedding"  # in videos' settings: the classes that `reembed` has not finished


class ClassSpace(NamedTuple):
    space: str
    video_id: int  # of a video whose views are in it


def labels_of(connection: Connection, classes: Collection[str] = ()) -> list[str]:
    """The labels in the memory; if any `classes` are given, those among them."""
    labels = connection.scalars(select(objects.c.label).where(LIVING).distinct())
    return [label for label in labels if not classes or label.casefold() in classes]


def settings_by_video(connection: Connection) -> dict[int, dict[str, Any]]:
    """Each video's config, as JSON."""
    rows = connection.execute(select(*videos.c["id", "settings"]).order_by(videos.c.id))
    return {row.id: row.settings or {} for row in rows}


def video_settings(connection: Connection, video_id: int | None) -> dict[str, Any]:
    return connection.scalar(select(videos.c.settings).where(videos.c.id == video_id)) or {}


def class_spaces(connection: Connection, labels: Collection[str]) -> dict[str, ClassSpace]:
    """The space of each of these classes that has views. Refuses one that is between two."""
    # `reembed` marks every video, so the oldest tells.
    oldest = video_settings(connection, connection.scalar(select(func.min(videos.c.id))))
    if unfinished := sorted(set(oldest.get(REEMBEDDING, ())) & set(labels)):
        raise ResightError(
            f"a `resight reembed` has moved only some views of {', '.join(unfinished)}; "
            "let it finish, or run it again"
        )
    found = {}
    for label in labels:
        sample = connection.execute(
            select(spaces.c.name, sightings.c.video_id)
            .select_from(objects.join(sightings).join(views))
            .join(spaces, spaces.c.id == views.c.space_id)
            .where(objects.c.label == label)
            .order_by(objects.c.id.desc())
            .limit(SAMPLED_VIEWS)
        )
        for commonest, _ in Counter(ClassSpace(*row) for row in sample).most_common(1):
            found[label] = commonest
    return found


def vector_length(connection: Connection, space: str) -> int | None:
    """Of the vectors that are stored in a space, if any are."""
    space_id = select(spaces.c.id).where(spaces.c.name == space).scalar_subquery()
    stored = connection.scalar(select(views.c.vector).where(views.c.space_id == space_id).limit(1))
    return None if stored is None else len(stored)
