"""What a run reports of each frame."""

from collections.abc import Mapping
from dataclasses import dataclass

from resight.memory.records import Event
from resight.models.interface import Floats
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.updates import TrackBox


@dataclass(frozen=True, slots=True)
class InView:
    """A thing in the frame. It has no id or verdict yet in its first moments."""

    object_id: int | None
    label: str
    verdict: str | None
    box: Floats  # left, top, right, bottom
    score: float
    keypoints: Floats | None
    carried: bool  # the frame was not detected in, so the box is a prediction


@dataclass(frozen=True, slots=True)
class Result:
    """What was known when a frame had been taken in."""

    frame: int
    time: float
    in_view: list[InView]
    events: list[Event]


def things_in_view(
    live: Mapping[int, GallerySighting], predicted: Mapping[int, TrackBox], frame: int
) -> list[InView]:
    """The live sightings that have a box in this frame. Both mappings are by track."""
    things, taken = [], {sighting.owner for sighting in live.values()}
    for track, sighting in live.items():
        box, owner = predicted.get(track, sighting.last.box), sighting.owner
        # Until its own verdict, a track that picks up from another shows that one's id.
        if not owner and sighting.follows and sighting.follows.owner not in taken:
            owner = sighting.follows.owner
            taken.add(owner)
        if box.frame == frame:
            object_id, verdict = (owner.id, owner.verdict) if owner else (None, None)
            seen = box.edges, box.score, box.keypoints, box.carried
            things.append(InView(object_id, sighting.label, verdict, *seen))
    return things
