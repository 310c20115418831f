"""`state` and `relation` events: one as a fact about an object starts, and one as it ends."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from resight.memory.queries.lookup import identities
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.relations.intervals import NEVER, Fact, FactInterval, FactIntervals
from resight.pipeline.relations.sightings import Pair, ThingSightings
from resight.pipeline.relations.writer import span_on
from resight.pipeline.sources.frame import FrameTime

HANDOVER_SECONDS = 3.0  # that a thing must be taken for another object, since verdicts get revised

Ids = tuple[int, ...]  # of the subject's object, and for a relation the other's


@dataclass(eq=False)
class Announcement:
    """A start that has been announced, and whose end has not."""

    pair: Pair  # the latest sightings that bear it out
    ids: Ids
    start: FrameTime


@dataclass(eq=False)
class RelationEvents:
    announced: dict[FactInterval, Announcement] = field(default_factory=dict)
    done: set[FactInterval] = field(default_factory=set)  # whose ends have been announced

    def announce(
        self, intervals: FactIntervals, sightings: ThingSightings, writer: MemoryWriter
    ) -> None:
        for interval, announced in list(self.announced.items()):
            if _ids(announced.pair) != announced.ids and not _follow_merges(announced, writer):
                self._end(interval, writer)  # it starts anew below, for the object that it is now
            elif interval.over:
                self._conclude(interval, intervals, sightings, writer)
            elif (latest := sightings.latest(interval.fact)) and latest != announced.pair:
                self._hand_over(interval, latest, writer)

        current = list(intervals)
        self.done.intersection_update(current)
        for interval in current:
            if interval not in self.announced and interval not in self.done:
                self._start(interval, sightings.of(interval.fact), writer)
                if interval.over and interval in self.announced:
                    self._conclude(interval, intervals, sightings, writer)

    def pairs(self) -> list[Pair]:
        """The sightings that it has yet to announce an end on."""
        return [announced.pair for announced in self.announced.values()]

    def _start(self, interval: FactInterval, pairs: Iterable[Pair], writer: MemoryWriter) -> None:
        """Announce an interval from the first of `pairs` that it lies on, if it is news."""
        for pair in pairs:
            if span := span_on(interval, pair):
                news = _meaning(interval.fact, _ids(pair))
                if all(
                    _meaning(s.fact, announced.ids) != news
                    for s, announced in self.announced.items()
                ):
                    announced = self.announced[interval] = Announcement(pair, _ids(pair), span[0])
                    _tell(writer, interval.fact, announced, announced.start, active=True)
                return

    def _hand_over(self, interval: FactInterval, latest: Pair, writer: MemoryWriter) -> None:
        """Move an interval to new sightings, and announce that only if their objects differ."""
        if _ids(latest) == self.announced[interval].ids:
            self.announced[interval].pair = latest
            return
        span = span_on(interval, latest)
        if span and span[1].time - span[0].time >= HANDOVER_SECONDS:
            self._end(interval, writer)
            self._start(interval, [latest], writer)

    def _conclude(
        self,
        interval: FactInterval,
        intervals: FactIntervals,
        sightings: ThingSightings,
        writer: MemoryWriter,
    ) -> None:
        """End an interval, unless the same fact holds of the same object on a new track."""
        self.done.add(interval)
        announced = self.announced[interval]
        news = _meaning(interval.fact, announced.ids)
        for fact, successor in intervals.open.items() if interval.end == NEVER else ():
            if (pair := sightings.latest(fact)) and _meaning(fact, _ids(pair)) == news:
                self.announced[successor] = Announcement(
                    pair, _ids(pair), self.announced.pop(interval).start
                )
                return
        for pair in sightings.of(interval.fact):
            if _ids(pair) == announced.ids and span_on(interval, pair):
                announced.pair = pair
        self._end(interval, writer)

    def _end(self, interval: FactInterval, writer: MemoryWriter) -> None:
        announced = self.announced.pop(interval)
        span = span_on(interval, announced.pair)  # None if those boxes were taken back
        end = max(span[1], announced.start) if span else announced.start
        _tell(writer, interval.fact, announced, end, active=False)


def _ids(pair: Pair) -> Ids:
    return tuple(sighting.owner.id for sighting in pair if sighting and sighting.owner)


def _follow_merges(announced: Announcement, writer: MemoryWriter) -> bool:
    """Bring the ids up to date. Do those objects still own the sightings?"""
    now = identities(writer.connection, announced.ids)
    announced.ids = tuple(now[each].id if each in now else each for each in announced.ids)
    return announced.ids == _ids(announced.pair)


def _meaning(fact: Fact, ids: Ids) -> Hashable:
    """What a fact says of objects."""
    return fact.word, fact.zone, frozenset(ids) if fact.word == "near" else ids


def _tell(
    writer: MemoryWriter, fact: Fact, announced: Announcement, moment: FrameTime, active: bool
) -> None:
    detail: dict[str, object]
    if fact.other:
        kind, detail = "relation", {"relation": fact.word, "other_object_id": announced.ids[1]}
    else:
        kind, detail = "state", {"state": fact.word, "zone": fact.zone}
    frame, time = moment
    writer.add_event(
        kind, announced.ids[0], announced.pair[0].id, frame, time, **detail, active=active
    )
