"""States and relations, inferred from boxes. `docs/relations.md` gives the rules."""

from collections.abc import Mapping

from resight.configs.schema import Polygon
from resight.memory.writing.writer import Recorder
from resight.pipeline.reid.identities import Sighting
from resight.pipeline.relations.detector import Watcher
from resight.pipeline.relations.events import Herald
from resight.pipeline.relations.sightings import Anchors
from resight.pipeline.relations.writer import Chronicle
from resight.pipeline.tracking.scene import Scene
from resight.pipeline.updates import Step

__all__ = ["Circumstances"]


class Circumstances:
    """Of one video. It keeps no hold of the recorder, so it can be pickled."""

    def __init__(self, zones: Mapping[str, Polygon]) -> None:
        self._watcher = Watcher(zones)
        self._anchors = Anchors()
        self._chronicle = Chronicle()
        self._herald = Herald()

    def observe(
        self, step: Step, scene: Scene, live: Mapping[int, Sighting], recorder: Recorder
    ) -> None:
        """Take a step that identity has applied, and announce what it changes."""
        watcher, anchors = self._watcher, self._anchors
        watcher.follow(step, scene)
        anchors.note(step, watcher.things, live)
        if self._chronicle.due(step.time):
            self.write(step.time, recorder)
        if watcher.due(step.time):
            watcher.look(step, scene)
            watcher.forget(anchors.superseded(watcher.things))
            self._herald.announce(watcher.spells, anchors, recorder)

    def write(self, time: float, recorder: Recorder) -> None:
        """Bring the intervals up to date. Call it before each commit."""
        self._chronicle.write(time, self._watcher.spells, self._anchors, recorder.connection)
        self._anchors.release(time)

    def in_hand(self) -> list[Sighting]:
        return [sighting for pair in self._herald.pairs() for sighting in pair if sighting]

    def finish(self, step: Step, scene: Scene, recorder: Recorder) -> None:
        """Take the last step. What holds as the video ends is not announced as over."""
        watcher = self._watcher
        watcher.follow(step, scene)
        self._anchors.note(step, watcher.things, {})
        watcher.finish(step, scene)
        self._herald.announce(watcher.spells, self._anchors, recorder)
        self._chronicle.review(recorder.connection)
        self.write(step.time, recorder)
