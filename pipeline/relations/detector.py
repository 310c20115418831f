"""Sampling the facts about the things in view a few times a second."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from resight.pipeline.relations import hands, layout
from resight.pipeline.relations.intervals import NEVER, Fact, FactIntervals
from resight.pipeline.relations.motion import WINDOW_SECONDS
from resight.pipeline.relations.rules import Rules
from resight.pipeline.relations.things import Thing, Things
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracking.scene import Scene

PERIOD_SECONDS = 0.24  # between samples, at least
HAND_PERIOD_SECONDS = 0.09  # while a hand is about: it can snatch a thing out of view in 0.2 s
BY_HAND = ("touches", "holds")

Facts = dict[Fact, FrameTime]  # each with its start


@dataclass(eq=False)
class RelationDetector:
    """Knows tracks only: nothing of sightings, objects or the memory."""

    things: Things = field(default_factory=Things)
    intervals: FactIntervals = field(default_factory=FactIntervals)
    sampled: float = -math.inf  # the time of the last sample
    period: float = PERIOD_SECONDS

    def due(self, time: float) -> bool:
        return time - self.sampled >= self.period

    def sample(self, scene: Scene, rules: Rules) -> None:
        """Find the facts in the scene's latest frame, and update the intervals."""
        now = scene.now
        self.forget(self.things.gone(now.time))
        for thing in self.things:
            thing.in_view = thing.box.time > self.sampled or thing.opening is not None
            if thing.box.time > thing.trajectory.last.time:
                thing.trajectory.extend(scene.place(thing.box))
        in_view = [thing for thing in self.things if thing.in_view]
        palms = [thing for thing in in_view if thing.is_hand]
        others = [thing for thing in in_view if not thing.is_hand]

        touches = self._touches(palms, others, now)
        facts = touches | self._motions(others, scene) | self._holds(touches)
        facts |= self._held(others, facts)
        facts |= {fact: _since(fact, now) for fact in self._layout(in_view, facts, rules)}
        self.intervals.update(now, facts, _in_sight, rules.debounce)

        for thing in in_view:
            thing.opening = None
        self.sampled, self.period = now.time, HAND_PERIOD_SECONDS if palms else PERIOD_SECONDS

    def finish(self, scene: Scene, rules: Rules) -> None:
        """Take a last sample, and end the intervals whose facts no longer held."""
        if scene.now.time > self.sampled:
            self.sample(scene, rules)
        for fact, interval in list(self.intervals.open.items()):
            if interval.seen.time < self.sampled:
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

    def _motions(self, things: Sequence[Thing], scene: Scene) -> Facts:
        facts = {}
        for thing in things:
            trajectory, was = thing.trajectory, thing.trajectory.state
            trajectory.update_state(in_hand=thing.hand is not None)
            if was and was != trajectory.state and Fact(thing, was) in self.intervals.open:
                self.intervals.close(Fact(thing, was), scene.frame_before(trajectory.since))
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

    def _layout(self, in_view: Sequence[Thing], facts: Facts, rules: Rules) -> Iterator[Fact]:
        so_far, others = self.intervals.open, [thing for thing in in_view if not thing.is_hand]
        yield from (f for f in layout.resting(others) if Fact(f.thing, "held") not in facts)
        yield from layout.neighbours(others, so_far)
        for thing in in_view if rules.zones else ():
            yield from layout.in_zones(thing, rules.zones, so_far)
        yield from rules.own_facts(in_view)


def _since(fact: Fact, now: FrameTime) -> FrameTime:
    """A fact that holds in a thing's first sample is dated back to its first frame."""
    return fact.thing.opening or (fact.other and fact.other.opening) or now


def _in_sight(fact: Fact) -> bool:
    """Would the fact be visible if it held? A hand that is not found has let go."""
    if fact.other is None:
        return fact.thing.in_view
    return fact.other.in_view and (fact.word in BY_HAND or fact.thing.in_view)
