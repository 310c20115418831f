"""The objects worth comparing a sighting with: similar ones, and those seen lately."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from resight.memory.index.vector_index import VectorIndex
from resight.memory.queries.gallery import (
    established_objects,
    latest_views,
    objects_in_view_since,
    sighting_starts,
)
from resight.memory.store import Connection
from resight.memory.store.timeline import AnyRow
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.identities import MAX_SIGHTINGS, GalleryIdentity, GallerySighting
from resight.pipeline.tracking.scene import Place
from resight.pipeline.updates import TrackBox

NEAREST_OBJECTS = 12  # objects asked of the index
RECENT_OBJECTS = 24  # objects most recently in view, which are candidates however they look
MAX_CACHED_OBJECTS = 512  # objects kept at hand


@dataclass(eq=False)
class GalleryState:
    """The part of a gallery that cannot be loaded from the memory again."""

    running: dict[int, float] = field(default_factory=dict)  # videos, each with its epoch
    recent: OrderedDict[int, GalleryIdentity] = field(default_factory=OrderedDict)  # latest last


class Gallery:
    """A bounded cache of the memory's objects. Videos that run at once share one."""

    def __init__(self, connection: Connection, state: GalleryState | None = None) -> None:
        self.state = state or GalleryState()
        self._running, self._recent = self.state.running, self.state.recent
        self._connection = connection
        self._index = VectorIndex(connection)
        self._cached: OrderedDict[int, GalleryIdentity] = OrderedDict()

    def open(self, video_id: int, epoch: float) -> None:
        self._running[video_id] = epoch

    def close(self, video_id: int) -> None:
        """Take a video's sightings for earlier ones from now on, as a later run would."""
        del self._running[video_id]
        self._cached.clear()
        for identity in self.recent_objects():
            for sighting in identity.sightings:
                sighting.elsewhere |= sighting.video_id == video_id
            if all(sighting.elsewhere for sighting in identity.sightings):
                self.drop(identity)
            else:
                identity.take([])

    def forget_expired(self) -> None:
        """Let go of the sightings, and the starts of sightings, that the memory no longer has."""
        self._cached.clear()
        ids = [sighting.id for identity in self._recent.values() for sighting in identity.sightings]
        starts = sighting_starts(self._connection, ids)
        for identity in self.recent_objects():
            for sighting in list(identity.sightings):
                if not (row := starts.get(sighting.id)):
                    identity.whole = False
                    identity.release(sighting)
                elif row.first_frame > (first := sighting.first).box.frame:
                    box = replace(first.box, frame=row.first_frame, time=row.first_time)
                    sighting.first = Place(box, first.shot, first.edges)
            if not identity.sightings:
                self.drop(identity)

    def catch_up(self) -> None:
        """Take in the sightings of videos that were run while this one stood interrupted."""
        loaded = _load(self._connection, list(self._recent), self._running)
        for identity in list(self._recent.values()):
            stored, held = loaded[identity.id].sightings, {s.id for s in identity.sightings}
            if not stored:
                self.drop(identity)
            elif news := [s for s in stored if s.elsewhere and s.id not in held]:
                identity.take(news)
                identity.born_in = None  # no longer this run's alone, to merge into another

    def reopen(self, video_id: int, since: float) -> None:
        """Take up the objects that a video had in view from `since` on, without its saved state.

        Those that came only then may still prove to be earlier ones, unless a person has spoken.
        """
        in_view = objects_in_view_since(self._connection, video_id, since)
        established = established_objects(self._connection, in_view, video_id, since)
        loaded = _load(self._connection, in_view, self._running, also_since=(video_id, since))
        for identity in loaded.values():
            if identity.id not in established and identity.weight:
                identity.born_in = video_id
            self.note(identity)

    def candidates(self, queries: Sequence[Appearance]) -> list[GalleryIdentity]:
        found = set(islice(reversed(self._recent), RECENT_OBJECTS))
        for appearance in queries:
            if appearance.nearest is None:
                appearance.nearest = self._index.nearest_objects(
                    appearance.space, appearance.mean, NEAREST_OBJECTS
                )
            found.update(appearance.nearest)
        return self._fetch(sorted(found))

    def recent_objects(self) -> Iterator[GalleryIdentity]:
        """The objects in view most recently, as long as they last."""
        return (identity for identity in list(self._recent.values()) if identity.id in self._recent)

    def note(self, identity: GalleryIdentity) -> None:
        """Note that an object is in view."""
        self._cached.pop(identity.id, None)
        self._recent[identity.id] = identity
        self._recent.move_to_end(identity.id)
        oldest = next(iter(self._recent.values()))
        if len(self._recent) > MAX_CACHED_OBJECTS and not any(s.live for s in oldest.sightings):
            del self._recent[oldest.id]
        elif len(self._recent) > MAX_CACHED_OBJECTS:
            self._recent.move_to_end(oldest.id)

    def drop(self, identity: GalleryIdentity) -> None:
        self._recent.pop(identity.id, None)
        self._cached.pop(identity.id, None)

    def _fetch(self, object_ids: Sequence[int]) -> list[GalleryIdentity]:
        held = self._cached
        if missing := [n for n in object_ids if n not in self._recent and n not in held]:
            held.update(_load(self._connection, missing, self._running))
        found = [self._recent.get(n) or held[n] for n in object_ids]
        for object_id in object_ids:
            if object_id in held:
                held.move_to_end(object_id)
        while len(held) > MAX_CACHED_OBJECTS:
            held.popitem(last=False)
        return found


def _load(
    connection: Connection,
    object_ids: Sequence[int],
    running: Mapping[int, float],
    also_since: tuple[int, float] | None = None,
) -> dict[int, GalleryIdentity]:
    loaded = {
        object_id: GalleryIdentity(object_id, False, born_in=None) for object_id in object_ids
    }
    own: dict[int, list[GallerySighting]] = defaultdict(list)
    rows = latest_views(connection, object_ids, MAX_SIGHTINGS, also_since)
    for _, group in groupby(rows, itemgetter(0)):
        stored = list(group)
        _, object_id, provisional, *_ = stored[0]
        loaded[object_id].provisional = bool(provisional)
        own[object_id].append(_sighting(stored, running.get(stored[0].video_id)))
    for object_id, identity in loaded.items():
        identity.take(own[object_id])
    return loaded


def _sighting(rows: Sequence[AnyRow], epoch: float | None) -> GallerySighting:
    """A stored sighting, from a row for each view. Only where it ended matters to later ones."""
    row = rows[0]
    edges = np.array([row.left, row.top, row.right, row.bottom], np.float32)
    first, last = (
        Place(TrackBox(frame, time, edges, score=1), (row.camera_id, 0), edges)
        for frame, time in ((row.first_frame, row.first_time), (row.last_frame, row.last_time))
    )
    sighting = GallerySighting(row.video_id, row.label, first, last, id=row.id, reason=row.reason)
    sighting.elsewhere, sighting.epoch = epoch is None, epoch or 0
    if space := rows[-1].space:
        vectors, qualities = zip(
            *((r.vector, r.quality) for r in rows if r.space == space), strict=True
        )
        sighting.appearance = Appearance(space, np.array(vectors), np.array(qualities, np.float32))
    return sighting
