"""Which space each class of a memory is in. A thing embedded in any other would seem new."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from resight.configs import Config, ResightError
from resight.configs.schema import OTHER_CLASSES
from resight.memory.queries.lookup import LIVING
from resight.memory.store.schema import objects, sightings, spaces, videos, views
from resight.pipeline.tracklets import DetectorSpec, Embedders
from resight.pipeline.tracklets.embedding import PEOPLE

SAMPLE = 100  # views of a class, from its latest objects, that tell its space
ON_THE_MOVE = "reembedding"  # in videos' settings: the classes that `reembed` has not finished


class Home(NamedTuple):
    space: str
    video_id: int  # one whose views are in it


def labels_of(connection: Connection, classes: Collection[str] = ()) -> list[str]:
    """The labels in the memory; if any `classes` are given, those among them."""
    labels = connection.scalars(select(objects.c.label).where(LIVING).distinct())
    return [label for label in labels if not classes or label.casefold() in classes]


def settings_of(connection: Connection) -> dict[int, dict]:
    """Each video's config, as JSON."""
    rows = connection.execute(select(*videos.c["id", "settings"]).order_by(videos.c.id))
    return {row.id: row.settings or {} for row in rows}


def _settings(connection: Connection, video_id: int | None) -> dict:
    return connection.scalar(select(videos.c.settings).where(videos.c.id == video_id)) or {}


def homes(connection: Connection, labels: Collection[str]) -> dict[str, Home]:
    """The space of each of these classes that has views. Refuses one that is between two."""
    # `reembed` marks every video, so the oldest tells.
    oldest = _settings(connection, connection.scalar(select(func.min(videos.c.id))))
    if unfinished := sorted(set(oldest.get(ON_THE_MOVE, ())) & set(labels)):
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
            .limit(SAMPLE)
        )
        for home, _ in Counter(Home(*row) for row in sample).most_common(1):
            found[label] = home
    return found


def check_spaces(
    connection: Connection, config: Config, embedders: Embedders, specs: Collection[DetectorSpec]
) -> None:
    """Refuse a run that would embed some class in another space than the memory has it in."""

    def fits(label: str, space: str) -> bool:
        embedder = embedders.for_label(label)
        return space == embedder.space if embedder else any(space == it.query_space for it in specs)

    labels = labels_of(connection, config.classes)
    for label, (space, video_id) in homes(connection, labels).items():
        if fits(label, space):
            continue
        if embedders.defaults_to_queries(label):
            raise ResightError(
                f"this memory has {label} in the space {space} and this detector would use its "
                "own queries, so all would seem new; name the memory's embedder in `embedder`, "
                "or start another memory with --db"
            )
        # A rare class may hold only things that were taken for another while being embedded.
        earlier = Config(embedder=_settings(connection, video_id).get("embedder", {}))
        unchanged = earlier.embedder_for(label) == config.embedder_for(label)
        if unchanged and _was_taken_for_a_thing(label, space, config):
            raise ResightError(
                f"this memory has {label} in the space of things, {space}, and this run would "
                "use that of people, so all would seem new; run `resight reembed` with this config "
                f"first, or set embedder.{label.casefold()}=dinov2"
            )
        others = OTHER_CLASSES, *PEOPLE, *config.embedder
        if not (unchanged and any(fits(other, space) for other in others)):
            raise ResightError(
                f"this memory has {label} in the space {space} and this run would use another, "
                "so all would seem new; use the same embedder and weights as before, "
                "or run `resight reembed` with this config first"
            )


def _was_taken_for_a_thing(label: str, space: str, config: Config) -> bool:
    """Release 0.1 knew people only by a label in lower case, and gave `Person` to DINOv2."""
    people_in_capitals = label not in PEOPLE and label.casefold() in PEOPLE
    return people_in_capitals and config.embedder_for(label) == "auto" and "dinov2" in space
