"""The objects worth comparing a sighting with: those near in looks, and those seen lately."""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, select, union

from resight.memory.index.vector_index import VectorIndex
from resight.memory.store.schema import (
    boxes,
    corrections,
    objects,
    sightings,
    spaces,
    videos,
    views,
)
from resight.memory.store.statements import IDS
from resight.memory.store.timeline import SPAN, AnyRow
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.identities import MAX_SIGHTINGS, GalleryIdentity, GallerySighting
from resight.pipeline.tracking.scene import Place
from resight.pipeline.updates import TrackBox

NEAREST_OBJECTS = 12  # objects asked of the index
RECENT_OBJECTS = 24  # objects most recently in view, which are candidates whatever their looks
MAX_CACHED_OBJECTS = 512  # objects kept at hand

_any = sightings.alias()
_latest = (
    select(_any.c.id)
    .where(_any.c.object_id == objects.c.id)
    .order_by(_any.c.video_id.desc(), _any.c.first_time.desc())
    .correlate(objects)
)
_has_views = select(views.c.id).where(views.c.sighting_id == _any.c.id).correlate(_any).exists()
_at_end = (boxes.c.sighting_id == sightings.c.id) & (boxes.c.frame == sightings.c.last_frame)
# The very last of an object's sightings counts even with no view.
_among_latest = sightings.c.id.in_(_latest.where(_has_views).limit(MAX_SIGHTINGS - 1)) | (
    sightings.c.id == _latest.limit(1).scalar_subquery()
)


def _views_of(chosen: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """A row for each view of some objects' `chosen` sightings."""
    return (
        select(sightings.c.id, sightings.c.object_id, objects.c.provisional, videos.c.camera_id)
        .add_columns(*sightings.c["video_id", "label", "reason", *SPAN])
        .add_columns(*boxes.c["left", "top", "right", "bottom"])
        .add_columns(*views.c["vector", "quality"], spaces.c.name.label("space"))
        .join_from(objects, sightings, chosen)
        .join(videos)
        .join(boxes, _at_end)
        .outerjoin(views)
        .outerjoin(spaces, spaces.c.id == views.c.space_id)
        .where(objects.c.id.in_(IDS))
        .order_by(sightings.c.id, views.c.id)
    )


_STORED = _views_of(_among_latest)
_STARTS = select(*sightings.c["id", "first_frame", "first_time"]).where(sightings.c.id.in_(IDS))


class Gallery:
    """A bounded cache of the memory's objects. Videos that run at once share one."""

    def __init__(self, connection: Connection, index: VectorIndex) -> None:
        self._connection = connection
        self._index = index
        self._running: dict[int, float] = {}  # videos, each with its sightings' epoch
        self._near: WeakKeyDictionary[Appearance, list[int]] = WeakKeyDictionary()
        self._cached: OrderedDict[int, GalleryIdentity] = OrderedDict()
        self._recent: OrderedDict[int, GalleryIdentity] = OrderedDict()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_held": OrderedDict()}  # those can be loaded again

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
        starts = {row.id: row for row in self._connection.execute(_STARTS, _ids(ids))}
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
        ask = self._connection.scalars
        recent = (sightings.c.video_id == video_id) & (sightings.c.last_time >= since)
        in_view = ask(select(sightings.c.object_id).where(recent).distinct()).all()
        earlier = (sightings.c.video_id != video_id) | (sightings.c.first_time < since)
        settled = {
            *ask(select(sightings.c.object_id).where(earlier, sightings.c.object_id.in_(in_view))),
            *ask(union(*map(select, corrections.c["object_id", "apart_from_id"]))),
        }
        own = sightings.c.object_id == objects.c.id
        query = _views_of(own & (_among_latest | recent))
        for identity in _load(self._connection, sorted(in_view), self._running, query).values():
            if identity.id not in settled and identity.weight:
                identity.born_in = video_id
            self.note(identity)

    def candidates(self, queries: Sequence[Appearance]) -> list[GalleryIdentity]:
        found = set(islice(reversed(self._recent), RECENT_OBJECTS))
        for appearance in queries:
            if appearance not in self._near:
                self._near[appearance] = self._index.nearest_objects(
                    appearance.space, appearance.mean, NEAREST_OBJECTS
                )
            found.update(self._near[appearance])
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


def _ids(ids: Collection[int]) -> dict[str, str]:
    return {"ids": json.dumps(ids)}


def _load(
    connection: Connection,
    object_ids: Sequence[int],
    running: Mapping[int, float],
    query: Select[*tuple[Any, ...]] = _STORED,
) -> dict[int, GalleryIdentity]:
    loaded = {
        object_id: GalleryIdentity(object_id, False, born_in=None) for object_id in object_ids
    }
    own: dict[int, list[GallerySighting]] = defaultdict(list)
    rows = connection.execute(query, _ids(object_ids)).all()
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
