"""Looking at the things in view a few times a second, and keeping the spells up to date."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from resight.configs.schema import Polygon
from resight.pipeline.relations import hands, layout
from resight.pipeline.relations.intervals import Fact, FactIntervals
from resight.pipeline.relations.moments import NEVER, FrameTime, RecentFrames
from resight.pipeline.relations.motion import WINDOW_SECONDS
from resight.pipeline.relations.things import Thing, Things
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step

PERIOD_SECONDS = 0.24  # seconds between looks, at least
HAND_PERIOD_SECONDS = 0.09  # while a hand is about: it can snatch a thing out of view in 0.2 s
BY_HAND = ("touches", "holds")

Facts = dict[Fact, FrameTime]  # each with since when


class RelationDetector:
    """Knows tracks only: nothing of sightings, objects or the memory."""

    def __init__(self, zones: Mapping[str, Polygon]) -> None:
        self.things = Things()
        self.intervals = FactIntervals()
        self._zones = {name: np.array(corners, np.float32) for name, corners in zones.items()}
        self._moments = RecentFrames()
        self._looked = -math.inf
        self._period = PERIOD_SECONDS

    def follow(self, step: Step, scene: Scene) -> None:
        self._moments.add(FrameTime(step.frame, step.time))
        self.things.follow(step, scene)

    def due(self, time: float) -> bool:
        return time - self._looked >= self._period

    def look(self, step: Step, scene: Scene) -> None:
        now = FrameTime(step.frame, step.time)
        self.forget(self.things.gone(now.time))
        for thing in self.things:
            thing.in_view = thing.box.time > self._looked or thing.opening is not None
            if thing.box.time > thing.trajectory.last.moment.time:
                thing.trajectory.extend(scene.place(thing.box))
        in_view = [thing for thing in self.things if thing.in_view]
        palms = [thing for thing in in_view if thing.is_hand]
        others = [thing for thing in in_view if not thing.is_hand]

        touches = self._touches(palms, others, now)
        facts = touches | self._motions(others) | self._holds(touches)
        facts |= self._held(others, facts)
        facts |= self._layout(in_view, others, facts, now)
        self.intervals.update(now, facts, _in_sight)

        for thing in in_view:
            thing.opening = None
        self._looked, self._period = now.time, HAND_PERIOD_SECONDS if palms else PERIOD_SECONDS

    def finish(self, step: Step, scene: Scene) -> None:
        """Take a last look, and end what had already ceased to seem so."""
        if step.time > self._looked:
            self.look(step, scene)
        for fact, interval in list(self.intervals.open.items()):
            if interval.seen.time < self._looked:
                self.intervals.close(fact, interval.seen if _in_sight(fact) else NEVER)

    def forget(self, things: Sequence[Thing]) -> None:
        for thing in things:
            self.things.drop(thing)
            for fact in [fact for fact in self.intervals.open if thing in (fact.thing, fact.other)]:
                self.intervals.close(fact, NEVER)

    def _touches(self, palms: Sequence[Thing], others: Sequence[Thing], now: FrameTime) -> Facts:
        touches = {}
        for thing in others:
            thing.hand = None
        for hand in palms:
            for fact in hands.touched(hand, others, self.intervals.open):
                assert fact.other
                fact.other.hand = hand
                interval = self.intervals.open.get(fact)
                touches[fact] = interval.start if interval else _since(fact, now)
        return touches

    def _motions(self, things: Sequence[Thing]) -> Facts:
        facts = {}
        for thing in things:
            trajectory, was = thing.trajectory, thing.trajectory.state
            trajectory.judge(in_hand=thing.hand is not None)
            if was and was != trajectory.state and Fact(thing, was) in self.intervals.open:
                self.intervals.close(Fact(thing, was), self._moments.before(trajectory.since))
            if trajectory.state:
                facts[Fact(thing, trajectory.state)] = trajectory.since
        return facts

    def _holds(self, touches: Facts) -> Facts:
        """Moving together shows a grip, which then lasts as long as the touch."""
        facts = {}
        for touch, start in touches.items():
            hand, _, thing, _ = touch
            assert thing
            fact = Fact(hand, "holds", thing)
            interval = self.intervals.open.get(fact)
            if since := interval.start if interval else hands.carried_since(hand, thing, start):
                facts[fact], thing.holder = since, hand
                if touch in self.intervals.open:
                    self.intervals.open[touch].counts = True
        return facts

    def _held(self, things: Sequence[Thing], facts: Facts) -> Facts:
        """A carried thing is often in view a little before its hand is, and a little after."""
        held = {}
        for thing in things:
            if (hand := thing.holder) is None:
                continue
            fact, trajectory = Fact(thing, "held"), thing.trajectory
            moving = trajectory.state == "moving"
            if since := facts.get(Fact(hand, "holds", thing)):
                came_moving = moving and since.time - trajectory.since.time < WINDOW_SECONDS
                held[fact] = min(since, trajectory.since) if came_moving else since
            elif moving and not hand.in_view and fact in self.intervals.open:
                held[fact] = trajectory.since
        return held

    def _layout(
        self, in_view: Sequence[Thing], others: Sequence[Thing], facts: Facts, now: FrameTime
    ) -> Facts:
        so_far = self.intervals.open
        found = [
            *(fact for fact in layout.resting(others) if Fact(fact.thing, "held") not in facts),
            *layout.neighbours(others, so_far),
        ]
        if self._zones:
            found += (f for thing in in_view for f in layout.in_zones(thing, self._zones, so_far))
        return {fact: _since(fact, now) for fact in found}


def _since(fact: Fact, now: FrameTime) -> FrameTime:
    """What is so at the first look at a thing was so from its first frame."""
    return fact.thing.opening or (fact.other and fact.other.opening) or now


def _in_sight(fact: Fact) -> bool:
    """Could it be seen if it were so? A hand that is not found has let go."""
    if fact.other is None:
        return fact.thing.in_view
    return fact.other.in_view and (fact.word in BY_HAND or fact.thing.in_view)
