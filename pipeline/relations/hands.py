"""What hands touch and hold."""

from collections.abc import Iterator, Mapping, Sequence

from resight.common.boxes import sizes
from resight.pipeline.detection.classes import PEOPLE
from resight.pipeline.relations.intervals import Fact, FactInterval
from resight.pipeline.relations.motion import MOVING_DISTANCE, WINDOW_SECONDS
from resight.pipeline.relations.reach import reach_of
from resight.pipeline.relations.things import Thing
from resight.pipeline.sources.frame import FrameTime

RELEASE_RADII = 0.25  # radii beyond its reach at which a hand no longer touches
TIE_RADII = 0.3  # radii; a thing this much further off than the nearest is touched too
MAX_LENGTH_RADII = 8.0  # radii; a hand in front of something longer, such as a table, says nothing
MAX_SLIP_SHARE = 0.75  # of the larger movement, by which a hand's and a held thing's may differ


def touched(
    hand: Thing, things: Sequence[Thing], intervals: Mapping[Fact, FactInterval]
) -> Iterator[Fact]:
    """The nearest things within the hand's reach, and those that it has not let go."""
    reach = reach_of(hand.box)
    gaps = {
        thing: gap
        for thing in things
        if thing.label not in PEOPLE
        and (gap := reach.gap(thing.box)) <= RELEASE_RADII
        and sizes(thing.box.edges).max() < MAX_LENGTH_RADII * reach.radius
    }
    limit = min(0, min(gaps.values(), default=0) + TIE_RADII)
    for thing, gap in gaps.items():
        fact = Fact(hand, "touches", thing)
        if gap <= limit or fact in intervals:
            yield fact


def carried_since(hand: Thing, thing: Thing, touch: FrameTime) -> FrameTime | None:
    """Since when the two have moved together, if they do. They have touched since `touch`."""
    if thing.trajectory.state != "moving":
        return None
    since, last = max(touch, thing.trajectory.since), thing.trajectory.last
    origin = thing.trajectory.at(max(since.time, last.time - WINDOW_SECONDS))
    its = last.shift(origin)
    hands = hand.trajectory.last.shift(hand.trajectory.at(origin.time))
    together = abs(its - hands) <= MAX_SLIP_SHARE * max(abs(its), abs(hands))
    return since if together and abs(its) > MOVING_DISTANCE * last.size else None
