"""From one video's steps to its rows and events of states and relations."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.relations.detector import RelationDetector
from resight.pipeline.relations.events import RelationEvents
from resight.pipeline.relations.rules import Rules
from resight.pipeline.relations.sightings import ThingSightings
from resight.pipeline.relations.writer import IntervalWriter
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step


@dataclass(eq=False)
class RelationsState:
    detector: RelationDetector = field(default_factory=RelationDetector)
    sightings: ThingSightings = field(default_factory=ThingSightings)
    rows: IntervalWriter = field(default_factory=IntervalWriter)
    events: RelationEvents = field(default_factory=RelationEvents)


class Relations:
    def __init__(
        self, writer: MemoryWriter, rules: Rules, scene: Scene, state: RelationsState
    ) -> None:
        self._writer, self._rules, self._scene = writer, rules, scene
        self._detector, self._sightings = state.detector, state.sightings
        self._rows, self._events = state.rows, state.events

    def apply(self, step: Step, live: Mapping[int, GallerySighting]) -> None:
        """Take a step after re-identification has, and announce what it changes."""
        self._follow(step, live)
        if self._rows.due(step.time):
            self.write()
        if self._detector.due(step.time):
            self._detector.sample(self._scene, self._rules)
            self._detector.forget(self._sightings.superseded(self._detector.things))
            self._announce()

    def write(self) -> None:
        """Bring the rows of the intervals up to date."""
        time = self._scene.now.time
        self._rows.write(time, self._detector.intervals, self._sightings, self._writer.connection)
        self._sightings.release(time)

    def finish(self, step: Step) -> None:
        """Take the last step. What holds as the video ends is not announced as over."""
        self._follow(step, {})
        self._detector.finish(self._scene, self._rules)
        self._announce()
        self._rows.review(self._writer.connection)
        self.write()

    def open_sightings(self) -> list[GallerySighting]:
        """The sightings on which an end has yet to be announced."""
        return [sighting for pair in self._events.pairs() for sighting in pair if sighting]

    def _follow(self, step: Step, live: Mapping[int, GallerySighting]) -> None:
        self._detector.things.follow(step, self._scene)
        self._sightings.note(step, self._detector.things, live)

    def _announce(self) -> None:
        self._events.announce(self._detector.intervals, self._sightings, self._writer)
