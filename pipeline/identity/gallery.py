"""The objects worth comparing a sighting with: those near in looks, and those seen lately."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Row, select

from resight.memory.index import VectorIndex
from resight.memory.schema import boxes, objects, sightings, spaces, videos, views
from resight.pipeline.identity.known import MOST_SIGHTINGS, Known, Sighting
from resight.pipeline.identity.looks import Looks
from resight.pipeline.scene import Place
from resight.pipeline.updates import Box

NEAREST = 12  # objects asked of the index
LATELY = 24  # objects most recently in view, which are candidates whatever their looks
HELD = 512  # objects kept at hand


class Gallery:
    """A bounded cache of the memory's objects, for the run of one video."""

    def __init__(self, connection: Connection, index: VectorIndex) -> None:
        self._connection = connection
        self._index = index
        self._near: WeakKeyDictionary[Looks, list[int]] = WeakKeyDictionary()
        self._held: OrderedDict[int, Known] = OrderedDict()
        self._lately: OrderedDict[int, Known] = OrderedDict()

    def candidates(self, queries: Sequence[Looks]) -> list[Known]:
        found = set(islice(reversed(self._lately), LATELY))
        for looks in queries:
            if looks not in self._near:
                self._near[looks] = self._index.nearest_objects(looks.space, looks.mean, NEAREST)
            found.update(self._near[looks])
        return [self._get(object_id) for object_id in sorted(found)]

    def lately(self) -> Iterator[Known]:
        """The objects in view most recently, as long as they last."""
        return (known for known in list(self._lately.values()) if known.id in self._lately)

    def note(self, known: Known) -> None:
        """Note that an object is in view."""
        self._held.pop(known.id, None)
        self._lately[known.id] = known
        self._lately.move_to_end(known.id)
        oldest = next(iter(self._lately.values()))
        if len(self._lately) > HELD and not any(s.live for s in oldest.sightings):
            del self._lately[oldest.id]
        elif len(self._lately) > HELD:
            self._lately.move_to_end(oldest.id)

    def drop(self, known: Known) -> None:
        self._lately.pop(known.id, None)
        self._held.pop(known.id, None)

    def _get(self, object_id: int) -> Known:
        if known := self._lately.get(object_id):
            return known
        known = self._held[object_id] = self._held.get(object_id) or self._load(object_id)
        self._held.move_to_end(object_id)
        if len(self._held) > HELD:
            self._held.popitem(last=False)
        return known

    def _load(self, object_id: int) -> Known:
        ask = self._connection.execute
        provisional = ask(select(objects.c.provisional).where(objects.c.id == object_id)).scalar()
        at_end = (boxes.c.sighting_id == sightings.c.id) & (boxes.c.frame == sightings.c.last_frame)
        rows = ask(
            select(sightings, videos.c.camera_id, *boxes.c["left", "top", "right", "bottom"])
            .join_from(sightings, videos)
            .join(boxes, at_end)
            .where(sightings.c.object_id == object_id)
            .order_by(sightings.c.video_id.desc(), sightings.c.first_time.desc())
            .limit(MOST_SIGHTINGS)
        )
        loaded = {row.id: _sighting(row) for row in rows}
        rows = ask(
            select(*views.c["sighting_id", "vector", "quality"], spaces.c.name)
            .join(spaces, spaces.c.id == views.c.space_id)
            .where(views.c.sighting_id.in_(loaded))
            .order_by(views.c.sighting_id, views.c.id)
        )
        for (sighting_id, space), group in groupby(rows, lambda row: (row.sighting_id, row.name)):
            _, vectors, qualities, _ = zip(*group, strict=True)
            loaded[sighting_id].looks = Looks(
                space, np.stack(vectors), np.array(qualities, np.float32)
            )
        known = Known(object_id, bool(provisional), born_in=None)
        known.take(loaded.values())
        return known


def _sighting(row: Row) -> Sighting:
    """A stored sighting. Only where it ended matters to those that come after."""
    edges = np.array([row.left, row.top, row.right, row.bottom], np.float32)
    first, last = (
        Place(Box(frame, time, edges, score=1), (row.camera_id, 0), edges)
        for frame, time in ((row.first_frame, row.first_time), (row.last_frame, row.last_time))
    )
    return Sighting(row.video_id, row.label, first, last, id=row.id, reason=row.reason)
