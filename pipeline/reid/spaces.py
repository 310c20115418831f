"""Which space each class of a memory is in. A thing embedded in any other would seem new."""

from collections.abc import Collection

from resight.configs import Config, ResightError
from resight.configs.schema import OTHER_CLASSES
from resight.memory.queries.spaces import class_spaces, labels_of, video_settings
from resight.memory.store import Connection
from resight.pipeline.detection.classes import PEOPLE
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.tracklets import Embedders


def check_spaces(
    connection: Connection, config: Config, embedders: Embedders, specs: Collection[DetectorSpec]
) -> None:
    """Refuse a run that would embed some class in another space than the memory has it in."""

    def fits(label: str, space: str) -> bool:
        embedder = embedders.for_label(label)
        return space == embedder.space if embedder else any(space == it.query_space for it in specs)

    labels = labels_of(connection, config.classes)
    for label, (space, video_id) in class_spaces(connection, labels).items():
        if fits(label, space):
            continue
        if embedders.defaults_to_queries(label):
            raise ResightError(
                f"this memory has {label} in the space {space} and this detector would use its "
                "own queries, so all would seem new; name the memory's embedder in `embedder`, "
                "or start another memory with --db"
            )
        # A rare class may hold only things that were taken for another while being embedded.
        earlier = Config(embedder=video_settings(connection, video_id).get("embedder", {}))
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
