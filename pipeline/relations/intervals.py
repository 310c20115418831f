"""Debouncing the facts of each sample into intervals, so that flicker does not break them."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from resight.pipeline.relations.things import Thing
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracking.scene import REVISION_SECONDS

NEVER = FrameTime(2**62, math.inf)


class Debounce(NamedTuple):
    onset: float  # seconds that it must hold before it counts
    release: float  # seconds that it must fail before it is over


DEBOUNCE = {
    "still": Debounce(0, 0),  # `Trajectory` debounces these two itself
    "moving": Debounce(0, 0),
    "held": Debounce(0, 0.7),
    "in_zone": Debounce(0.3, 0.7),
    "touches": Debounce(0.25, 0.7),
    "holds": Debounce(0, 0.7),
    "on": Debounce(1.0, 1.0),
    "inside": Debounce(1.5, 1.0),
    "near": Debounce(2.0, 1.5),
}


class Fact(NamedTuple):
    """Reads as "`thing` `word` `other`", or for a state as "`thing` is `word`"."""

    thing: Thing
    word: str
    other: Thing | None = None
    zone: str | None = None


@dataclass(eq=False)
class FactInterval:
    """A fact, for as long as it holds. Its start and end are dated back to when they happened."""

    fact: Fact
    start: FrameTime
    seen: FrameTime  # when it last held
    counts: bool = False
    end: FrameTime = NEVER  # also if it lasted until a thing was gone: sightings bound it then
    over: bool = False


@dataclass(eq=False)
class FactIntervals:
    open: dict[Fact, FactInterval] = field(default_factory=dict)
    closed: list[FactInterval] = field(default_factory=list)  # within REVISION_SECONDS

    def __iter__(self) -> Iterator[FactInterval]:
        """Those that count, and are open or lately over."""
        return chain(self.closed, (interval for interval in self.open.values() if interval.counts))

    def update(
        self,
        now: FrameTime,
        facts: Mapping[Fact, FrameTime],
        in_sight: Callable[[Fact], bool],
        debounce: Mapping[str, Debounce],
    ) -> None:
        """Take the facts that hold now, each with its start. One out of sight is left alone."""
        for fact, since in facts.items():
            if fact not in self.open:
                self.open[fact] = FactInterval(fact, since, now)
            interval = self.open[fact]
            interval.seen = now
            interval.counts |= now.time - interval.start.time >= debounce[fact.word].onset
        for fact in [fact for fact in self.open if fact not in facts and in_sight(fact)]:
            interval = self.open[fact]
            if not interval.counts or now.time - interval.seen.time > debounce[fact.word].release:
                self.close(fact, interval.seen)
        self.closed = [each for each in self.closed if now.time - each.seen.time < REVISION_SECONDS]

    def close(self, fact: Fact, end: FrameTime) -> None:
        interval = self.open.pop(fact)
        interval.end, interval.over = end, True
        if interval.counts:
            self.closed.append(interval)
