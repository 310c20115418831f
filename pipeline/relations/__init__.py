"""States and relations, inferred from boxes. `docs/relations.md` gives the rules."""

from collections.abc import Mapping

from resight.configs.schema import Polygon
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.relations.detector import RelationDetector
from resight.pipeline.relations.events import RelationEvents
from resight.pipeline.relations.sightings import ThingSightings
from resight.pipeline.relations.writer import IntervalWriter
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step

__all__ = ["Relations"]


class Relations:
    """Of one video. It keeps no hold of the recorder, so it can be pickled."""

    def __init__(self, zones: Mapping[str, Polygon]) -> None:
        self._detector = RelationDetector(zones)
        self._sightings = ThingSightings()
        self._rows = IntervalWriter()
        self._events = RelationEvents()

    def observe(
        self, step: Step, scene: Scene, live: Mapping[int, GallerySighting], writer: MemoryWriter
    ) -> None:
        """Take a step that identity has applied, and announce what it changes."""
        detector, sightings = self._detector, self._sightings
        detector.follow(step, scene)
        sightings.note(step, detector.things, live)
        if self._rows.due(step.time):
            self.write(step.time, writer)
        if detector.due(step.time):
            detector.look(step, scene)
            detector.forget(sightings.superseded(detector.things))
            self._events.announce(detector.intervals, sightings, writer)

    def write(self, time: float, writer: MemoryWriter) -> None:
        """Bring the intervals up to date. Call it before each commit."""
        self._rows.write(time, self._detector.intervals, self._sightings, writer.connection)
        self._sightings.release(time)

    def in_hand(self) -> list[GallerySighting]:
        return [sighting for pair in self._events.pairs() for sighting in pair if sighting]

    def finish(self, step: Step, scene: Scene, writer: MemoryWriter) -> None:
        """Take the last step. What holds as the video ends is not announced as over."""
        detector = self._detector
        detector.follow(step, scene)
        self._sightings.note(step, detector.things, {})
        detector.finish(step, scene)
        self._events.announce(detector.intervals, self._sightings, writer)
        self._rows.review(writer.connection)
        self.write(step.time, writer)
