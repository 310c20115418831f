"""Looking at the things in view a few times a second, and keeping the spells up to date."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from resight.configs.schema import Polygon
from resight.pipeline.relations import hands, layout
from resight.pipeline.relations.intervals import Fact, Spells
from resight.pipeline.relations.moments import NEVER, Moment, Moments
from resight.pipeline.relations.motion import WINDOW
from resight.pipeline.relations.things import Thing, Things
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step

PERIOD = 0.24  # seconds between looks, at least
HAND_PERIOD = 0.09  # while a hand is about: it can snatch a thing out of view in 0.2 s
BY_HAND = ("touches", "holds")

Facts = dict[Fact, Moment]  # each with since when


class Watcher:
    """Knows tracks only: nothing of sightings, objects or the memory."""

    def __init__(self, zones: Mapping[str, Polygon]) -> None:
        self.things = Things()
        self.spells = Spells()
        self._zones = {name: np.array(corners, np.float32) for name, corners in zones.items()}
        self._moments = Moments()
        self._looked = -math.inf
        self._period = PERIOD

    def follow(self, step: Step, scene: Scene) -> None:
        self._moments.add(Moment(step.frame, step.time))
        self.things.follow(step, scene)

    def due(self, time: float) -> bool:
        return time - self._looked >= self._period

    def look(self, step: Step, scene: Scene) -> None:
        now = Moment(step.frame, step.time)
        self.forget(self.things.gone(now.time))
        for thing in self.things:
            thing.in_view = thing.box.time > self._looked or thing.opening is not None
            if thing.box.time > thing.trail.last.moment.time:
                thing.trail.extend(scene.place(thing.box))
        in_view = [thing for thing in self.things if thing.in_view]
        palms = [thing for thing in in_view if thing.is_hand]
        others = [thing for thing in in_view if not thing.is_hand]

        touches = self._touches(palms, others, now)
        facts = touches | self._motions(others) | self._holds(touches)
        facts |= self._held(others, facts)
        facts |= self._layout(in_view, others, facts, now)
        self.spells.update(now, facts, _in_sight)

        for thing in in_view:
            thing.opening = None
        self._looked, self._period = now.time, HAND_PERIOD if palms else PERIOD

    def finish(self, step: Step, scene: Scene) -> None:
        """Take a last look, and end what had already ceased to seem so."""
        if step.time > self._looked:
            self.look(step, scene)
        for fact, spell in list(self.spells.open.items()):
            if spell.seen.time < self._looked:
                self.spells.close(fact, spell.seen if _in_sight(fact) else NEVER)

    def forget(self, things: Sequence[Thing]) -> None:
        for thing in things:
            self.things.drop(thing)
            for fact in [fact for fact in self.spells.open if thing in (fact.thing, fact.other)]:
                self.spells.close(fact, NEVER)

    def _touches(self, palms: Sequence[Thing], others: Sequence[Thing], now: Moment) -> Facts:
        touches = {}
        for thing in others:
            thing.hand = None
        for hand in palms:
            for fact in hands.touched(hand, others, self.spells.open):
                assert fact.other
                fact.other.hand = hand
                spell = self.spells.open.get(fact)
                touches[fact] = spell.start if spell else _since(fact, now)
        return touches

    def _motions(self, things: Sequence[Thing]) -> Facts:
        facts = {}
        for thing in things:
            trail, was = thing.trail, thing.trail.state
            trail.judge(in_hand=thing.hand is not None)
            if was and was != trail.state and Fact(thing, was) in self.spells.open:
                self.spells.close(Fact(thing, was), self._moments.before(trail.since))
            if trail.state:
                facts[Fact(thing, trail.state)] = trail.since
        return facts

    def _holds(self, touches: Facts) -> Facts:
        """Moving together shows a grip, which then lasts as long as the touch."""
        facts = {}
        for touch, start in touches.items():
            hand, _, thing, _ = touch
            assert thing
            fact = Fact(hand, "holds", thing)
            spell = self.spells.open.get(fact)
            if since := spell.start if spell else hands.carried_since(hand, thing, start):
                facts[fact], thing.holder = since, hand
                if touch in self.spells.open:
                    self.spells.open[touch].counts = True
        return facts

    def _held(self, things: Sequence[Thing], facts: Facts) -> Facts:
        """A carried thing is often in view a little before its hand is, and a little after."""
        held = {}
        for thing in things:
            if (hand := thing.holder) is None:
                continue
            fact, trail = Fact(thing, "held"), thing.trail
            moving = trail.state == "moving"
            if since := facts.get(Fact(hand, "holds", thing)):
                came_moving = moving and since.time - trail.since.time < WINDOW
                held[fact] = min(since, trail.since) if came_moving else since
            elif moving and not hand.in_view and fact in self.spells.open:
                held[fact] = trail.since
        return held

    def _layout(
        self, in_view: Sequence[Thing], others: Sequence[Thing], facts: Facts, now: Moment
    ) -> Facts:
        so_far = self.spells.open
        found = [
            *(fact for fact in layout.resting(others) if Fact(fact.thing, "held") not in facts),
            *layout.neighbours(others, so_far),
        ]
        if self._zones:
            found += (f for thing in in_view for f in layout.in_zones(thing, self._zones, so_far))
        return {fact: _since(fact, now) for fact in found}


def _since(fact: Fact, now: Moment) -> Moment:
    """What is so at the first look at a thing was so from its first frame."""
    return fact.thing.opening or (fact.other and fact.other.opening) or now


def _in_sight(fact: Fact) -> bool:
    """Could it be seen if it were so? A hand that is not found has let go."""
    if fact.other is None:
        return fact.thing.in_view
    return fact.other.in_view and (fact.word in BY_HAND or fact.thing.in_view)
