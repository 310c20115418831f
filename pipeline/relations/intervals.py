"""From what seems so at each look to spells that are steady against flicker."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from resight.pipeline.relations.moments import HINDSIGHT, NEVER, Moment
from resight.pipeline.relations.things import Thing


class Patience(NamedTuple):
    onset: float  # seconds that it must seem so before it counts
    release: float  # seconds that it must not before it is over


PATIENCE = {
    "still": Patience(0, 0),  # trails steady these two themselves
    "moving": Patience(0, 0),
    "held": Patience(0, 0.7),
    "in_zone": Patience(0.3, 0.7),
    "touches": Patience(0.25, 0.7),
    "holds": Patience(0, 0.7),
    "on": Patience(1.0, 1.0),
    "inside": Patience(1.5, 1.0),
    "near": Patience(2.0, 1.5),
}


class Fact(NamedTuple):
    """Reads as "`thing` `word` `other`", or for a state as "`thing` is `word`"."""

    thing: Thing
    word: str
    other: Thing | None = None
    zone: str | None = None


@dataclass(eq=False)
class Spell:
    """A fact, for as long as it holds. Its start and end are dated back to when they happened."""

    fact: Fact
    start: Moment
    seen: Moment  # when it last seemed so
    counts: bool = False
    end: Moment = NEVER  # also if it lasted until a thing was gone: sightings bound it then
    over: bool = False


class Spells:
    def __init__(self) -> None:
        self.open: dict[Fact, Spell] = {}
        self._over: list[Spell] = []  # lately

    def __iter__(self) -> Iterator[Spell]:
        """Those that count, and are open or lately over."""
        return chain(self._over, (spell for spell in self.open.values() if spell.counts))

    def update(
        self, now: Moment, facts: Mapping[Fact, Moment], in_sight: Callable[[Fact], bool]
    ) -> None:
        """Take what seems so now, each with since when. A fact out of sight is left as it is."""
        for fact, since in facts.items():
            spell = self.open.get(fact) or self.open.setdefault(fact, Spell(fact, since, now))
            spell.seen = now
            spell.counts = spell.counts or now.time - spell.start.time >= PATIENCE[fact.word].onset
        for fact in [fact for fact in self.open if fact not in facts and in_sight(fact)]:
            spell = self.open[fact]
            if not spell.counts or now.time - spell.seen.time > PATIENCE[fact.word].release:
                self.close(fact, spell.seen)
        self._over = [spell for spell in self._over if now.time - spell.seen.time < HINDSIGHT]

    def close(self, fact: Fact, end: Moment) -> None:
        spell = self.open.pop(fact)
        spell.end, spell.over = end, True
        if spell.counts:
            self._over.append(spell)
