"""Which sightings each thing's tracks have become."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.relations.intervals import Fact
from resight.pipeline.relations.things import Thing, Things
from resight.pipeline.tracking.scene import REVISION_SECONDS
from resight.pipeline.updates import Step, TrackStarted

# A fact's subject, and for a relation its other side.
Pair = tuple[GallerySighting, GallerySighting | None]


@dataclass(eq=False)
class ThingSightings:
    recent: dict[Thing, list[GallerySighting]] = field(default_factory=dict)  # oldest first

    def note(self, step: Step, things: Things, live: Mapping[int, GallerySighting]) -> None:
        for start in step.updates:
            if isinstance(start, TrackStarted) and (thing := things.by_track.get(start.track)):
                own = self.recent.setdefault(thing, [])
                if sighting := live.get(start.track) or _already_ended(start, own):
                    own.append(sighting)

    def release(self, time: float) -> None:
        """Let go of the sightings that ended long ago."""
        for thing, own in list(self.recent.items()):
            while own and time - own[0].last.time > REVISION_SECONDS and (own[1:] or thing.lost):
                del own[0]
            if not own:
                del self.recent[thing]

    def superseded(self, things: Things) -> list[Thing]:
        """The lost things whose objects are back as other things, with a state of their own."""
        owners = {thing: own[-1].owner for thing in things if (own := self._stored(thing))}
        back = {
            owner for thing, owner in owners.items() if not thing.lost and thing.trajectory.state
        }
        return [thing for thing, owner in owners.items() if thing.lost and owner in back]

    def of(self, fact: Fact) -> Iterator[Pair]:
        """The stored sightings that a fact may lie on, latest last."""
        subjects = self._stored(fact.thing)
        return product(subjects, self._stored(fact.other) if fact.other else [None])

    def latest(self, fact: Fact) -> Pair | None:
        subjects = self._stored(fact.thing)
        if fact.other is None:
            return (subjects[-1], None) if subjects else None
        others = self._stored(fact.other)
        return (subjects[-1], others[-1]) if subjects and others else None

    def _stored(self, thing: Thing) -> list[GallerySighting]:
        return [sighting for sighting in self.recent.get(thing, ()) if sighting.id]


def _already_ended(start: TrackStarted, earlier: list[GallerySighting]) -> GallerySighting | None:
    """A track cut in hindsight as it ends is never live, but its object knows it."""
    if not earlier or not (owner := earlier[-1].owner):
        return None
    latest = owner.sightings[-1]
    return latest if latest.first.box.frame == start.box.frame else None
