"""What hands touch and hold."""

from collections.abc import Iterator, Mapping, Sequence

from resight.common.boxes import sizes
from resight.pipeline.relations.intervals import Fact, Spell
from resight.pipeline.relations.moments import Moment
from resight.pipeline.relations.motion import SETS_OFF, WINDOW
from resight.pipeline.relations.reach import reach_of
from resight.pipeline.relations.things import Thing
from resight.pipeline.tracklets.embedding import PEOPLE

LETS_GO = 0.25  # radii beyond its reach at which a hand no longer touches
TIE = 0.3  # radii; a thing this much further off than the nearest is touched too
BACKDROP = 8.0  # radii; a hand in front of something longer, such as a table, says nothing
SLIP = 0.75  # of the larger movement, by which a hand's and a held thing's may differ


def touched(hand: Thing, things: Sequence[Thing], spells: Mapping[Fact, Spell]) -> Iterator[Fact]:
    """The nearest things within the hand's reach, and those that it has not let go."""
    reach = reach_of(hand.box)
    gaps = {
        thing: gap
        for thing in things
        if thing.label not in PEOPLE
        and (gap := reach.gap(thing.box)) <= LETS_GO
        and sizes(thing.box.edges).max() < BACKDROP * reach.radius
    }
    limit = min(0, min(gaps.values(), default=0) + TIE)
    for thing, gap in gaps.items():
        fact = Fact(hand, "touches", thing)
        if gap <= limit or fact in spells:
            yield fact


def carried_since(hand: Thing, thing: Thing, touch: Moment) -> Moment | None:
    """Since when the two have moved together, if they do. They have touched since `touch`."""
    if thing.trail.state != "moving":
        return None
    since, last = max(touch, thing.trail.since), thing.trail.last
    origin = thing.trail.at(max(since.time, last.moment.time - WINDOW))
    its = last.shift(origin)
    hands = hand.trail.last.shift(hand.trail.at(origin.moment.time))
    together = abs(its - hands) <= SLIP * max(abs(its), abs(hands))
    return since if together and abs(its) > SETS_OFF * last.size else None
