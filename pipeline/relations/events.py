"""`state` and `relation` events: one as something becomes so of an object, and one as it ends."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from resight.memory.queries.lookup import identities
from resight.memory.writing.writer import Recorder
from resight.pipeline.relations.intervals import Fact, Spell, Spells
from resight.pipeline.relations.moments import NEVER, Moment
from resight.pipeline.relations.sightings import Anchors, Pair
from resight.pipeline.relations.writer import span_on

HANDOVER = 3.0  # seconds that a thing must be taken for another object, since verdicts get revised

Ids = tuple[int, ...]  # of the subject's object, and for a relation the other's


@dataclass
class Told:
    """A start that has been announced, and whose end has not."""

    pair: Pair  # the latest sightings that bear it out
    ids: Ids
    start: Moment


class Herald:
    def __init__(self) -> None:
        self._told: dict[Spell, Told] = {}
        self._done: set[Spell] = set()

    def announce(self, spells: Spells, anchors: Anchors, recorder: Recorder) -> None:
        for spell, told in list(self._told.items()):
            if _ids(told.pair) != told.ids and not _follow_merges(told, recorder):
                self._end(spell, recorder)  # it starts anew below, for the object that it is now
            elif spell.over:
                self._conclude(spell, spells, anchors, recorder)
            elif (latest := anchors.latest(spell.fact)) and latest != told.pair:
                self._hand_over(spell, latest, recorder)

        current = list(spells)
        self._done.intersection_update(current)
        for spell in current:
            if spell not in self._told and spell not in self._done:
                self._start(spell, anchors.of(spell.fact), recorder)
                if spell.over and spell in self._told:
                    self._conclude(spell, spells, anchors, recorder)

    def pairs(self) -> list[Pair]:
        """The sightings that it has yet to announce an end on."""
        return [told.pair for told in self._told.values()]

    def _start(self, spell: Spell, pairs: Iterable[Pair], recorder: Recorder) -> None:
        """Announce a spell from the first of `pairs` that it lies on, unless that is no news."""
        for pair in pairs:
            if span := span_on(spell, pair):
                news = _meaning(spell.fact, _ids(pair))
                if all(_meaning(s.fact, told.ids) != news for s, told in self._told.items()):
                    told = self._told[spell] = Told(pair, _ids(pair), span[0])
                    _tell(recorder, spell.fact, told, told.start, active=True)
                return

    def _hand_over(self, spell: Spell, latest: Pair, recorder: Recorder) -> None:
        """A spell goes on in new sightings, which is news only if they are other objects'."""
        if _ids(latest) == self._told[spell].ids:
            self._told[spell].pair = latest
        elif (span := span_on(spell, latest)) and span[1].time - span[0].time >= HANDOVER:
            self._end(spell, recorder)
            self._start(spell, [latest], recorder)

    def _conclude(self, spell: Spell, spells: Spells, anchors: Anchors, recorder: Recorder) -> None:
        """End a spell, unless its object is back as another thing of which the same is so."""
        self._done.add(spell)
        told = self._told[spell]
        news = _meaning(spell.fact, told.ids)
        for fact, heir in spells.open.items() if spell.end == NEVER else ():
            if (pair := anchors.latest(fact)) and _meaning(fact, _ids(pair)) == news:
                self._told[heir] = Told(pair, _ids(pair), self._told.pop(spell).start)
                return
        for pair in anchors.of(spell.fact):
            if _ids(pair) == told.ids and span_on(spell, pair):
                told.pair = pair
        self._end(spell, recorder)

    def _end(self, spell: Spell, recorder: Recorder) -> None:
        told = self._told.pop(spell)
        span = span_on(spell, told.pair)  # None if those boxes were taken back
        _tell(recorder, spell.fact, told, max(span[1], told.start) if span else told.start, False)


def _ids(pair: Pair) -> Ids:
    return tuple(sighting.owner.id for sighting in pair if sighting and sighting.owner)


def _follow_merges(told: Told, recorder: Recorder) -> bool:
    """Bring the ids up to date. Do those objects still own the sightings?"""
    now = identities(recorder.connection, told.ids)
    told.ids = tuple(now[each].id if each in now else each for each in told.ids)
    return told.ids == _ids(told.pair)


def _meaning(fact: Fact, ids: Ids) -> Hashable:
    """What a fact says of objects."""
    return fact.word, fact.zone, frozenset(ids) if fact.word == "near" else ids


def _tell(recorder: Recorder, fact: Fact, told: Told, moment: Moment, active: bool) -> None:
    detail: dict[str, object]
    if fact.other:
        kind, detail = "relation", {"relation": fact.word, "other_object_id": told.ids[1]}
    else:
        kind, detail = "state", {"state": fact.word, "zone": fact.zone}
    frame, time = moment
    recorder.announce(kind, told.ids[0], told.pair[0].id, frame, time, **detail, active=active)
