"""Refusing vectors that cannot be compared with a memory's. Every thing would seem new."""

from collections.abc import Collection
from dataclasses import dataclass, field

from resight.configs import ResightError
from resight.configs.schema import OTHER_CLASSES
from resight.memory.queries.spaces import class_spaces, labels_of, vector_length, video_settings
from resight.memory.store import Connection
from resight.models.vectors import is_own_space
from resight.pipeline.detection.classes import PEOPLE
from resight.pipeline.detection.spec import DetectorSpec
from resight.pipeline.settings import Settings, embedder_in
from resight.pipeline.tracklets import Embedders
from resight.pipeline.updates import TrackView


@dataclass
class SpaceCheck:
    """Checks each view for what cannot be known before a run: its length, and a brought space."""

    connection: Connection
    stored: dict[str, str] = field(default_factory=dict)  # each class's space in the memory
    awaited: set[str] = field(default_factory=set)  # classes that only brought vectors can fit
    lengths: dict[str, int] = field(default_factory=dict)  # by space

    def check_view(self, label: str, view: TrackView) -> None:
        is_brought = view.space == view.query_space and is_own_space(view.space)
        stored = self.stored.get(label.casefold(), view.space)
        if stored != view.space and (is_brought or label.casefold() in self.awaited):
            raise _another_space(label, stored)
        self.check_length(view.space, len(view.vector))

    def check_length(self, space: str, length: int) -> None:
        if space not in self.lengths:
            self.lengths[space] = vector_length(self.connection, space) or length
        if length != self.lengths[space]:
            raise ResightError(
                f"vectors in the space {space} have {self.lengths[space]} numbers, and these have "
                f"{length}; give each model's vectors a space name of their own"
            )


def check_spaces(
    connection: Connection,
    settings: Settings,
    embedders: Embedders,
    specs: Collection[DetectorSpec],
) -> SpaceCheck:
    """Refuse a run that would embed some class in another space than the memory has it in."""

    def fits(label: str, space: str) -> bool:
        embedder = embedders.for_label(label)
        return space == embedder.space if embedder else any(space == it.query_space for it in specs)

    check = SpaceCheck(connection)
    labels = labels_of(connection, settings["classes"])
    for label, (space, video_id) in class_spaces(connection, labels).items():
        check.stored[label.casefold()] = space
        choice = embedder_in(settings, label)
        unchanged = embedder_in(video_settings(connection, video_id), label) == choice
        finders = [spec for spec in specs if spec.tracks(label)]
        if is_own_space(space) and not finders:
            continue  # a plug-in's class, which this run cannot meet
        may_be_brought = any(spec.is_own for spec in finders)
        if may_be_brought and is_own_space(space) and not embedders.own_for(label):
            # Unless the class is only there by mistake, among the things of an own embedder.
            if not (unchanged and space in settings["embedder"].values()):
                check.awaited.add(label.casefold())
        elif fits(label, space):
            continue
        elif embedders.defaults_to_queries(label):
            raise ResightError(
                f"this memory has {label} in the space {space} and this detector would use its "
                "own queries, so all would seem new; name the memory's embedder in `embedder`, "
                "or start another memory with --db"
            )
        elif unchanged and choice == "auto" and _was_taken_for_a_thing(label, space):
            raise ResightError(
                f"this memory has {label} in the space of things, {space}, and this run would "
                "use that of people, so all would seem new; run `resight reembed` with this config "
                f"first, or set embedder.{label.casefold()}=dinov2"
            )
        else:
            # A rare class may hold only things that were taken for another while being embedded.
            others = OTHER_CLASSES, *PEOPLE, *settings["embedder"]
            if not (unchanged and any(fits(other, space) for other in others)):
                raise _another_space(label, space)
    return check


def _another_space(label: str, space: str) -> ResightError:
    return ResightError(
        f"this memory has {label} in the space {space} and this run would use another, "
        "so all would seem new; use the same embedder and weights as before, "
        "or run `resight reembed` with this config first"
    )


def _was_taken_for_a_thing(label: str, space: str) -> bool:
    """Release 0.1 knew people only by a label in lower case, and gave `Person` to DINOv2."""
    return label not in PEOPLE and label.casefold() in PEOPLE and "dinov2" in space
