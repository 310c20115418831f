"""Building memories by inserting the rows that a run would write."""

import hashlib
from contextlib import contextmanager
from datetime import datetime

import numpy as np
from sqlalchemy import insert, select

from resight.memory.maintenance.integrity import JPEG
from resight.memory.store import schema
from resight.memory.store.database import writing
from resight.memory.store.objects import refresh_objects

FPS = 10


def span(first, last):
    frames = {"first_frame": round(first * FPS) + 1, "last_frame": round(last * FPS) + 1}
    return {**frames, "first_time": first, "last_time": last}


class Builder:
    def __init__(self, connection):
        self.connection = connection

    def add(self, table, **values):
        return self.connection.execute(insert(table), values).lastrowid

    def row(self, table, row_id):
        return self.connection.execute(select(table).where(table.c.id == row_id)).one()

    def video(self, name, start=None, duration=100.0, **values):
        fingerprint = hashlib.sha256(name.encode()).hexdigest()
        defaults = {"path": f"/films/{name}", "fingerprint": fingerprint, "finished": True}
        return self.add(
            schema.videos,
            camera_id=self.add(schema.cameras),
            name=name,
            width=640,
            height=480,
            start=start and datetime.fromisoformat(start).timestamp(),
            frames=round(duration * FPS) + 1,
            duration=duration,
            **defaults | values,
        )

    def object(self, label, **values):
        return self.add(schema.objects, label=label, **values)

    def sighting(self, object_id, video_id, first, last, x=100, keypoints=None, **evidence):
        """A box 50 wide that starts at `x` and drifts one pixel a second, with one view."""
        label, extent = self.row(schema.objects, object_id).label, span(first, last)
        sighting_id = self.add(
            schema.sightings,
            video_id=video_id,
            object_id=object_id,
            label=label,
            verdict="new",
            first_verdict="new",
            first_object_id=object_id,
            decided_time=first,
            **extent | evidence,
        )
        times = {n: (n - 1) / FPS for n in range(extent["first_frame"], extent["last_frame"] + 1)}
        box = {"sighting_id": sighting_id, "top": 20, "bottom": 120.5, "score": 0.9}
        self.connection.execute(
            insert(schema.boxes),
            [
                box
                | {"frame": frame, "time": time, "left": x + time, "right": x + time + 50}
                | {"carried": frame % 2 == 0, "keypoints": keypoints}
                for frame, time in times.items()
            ],
        )
        self.add(
            schema.views,
            sighting_id=sighting_id,
            frame=extent["first_frame"],
            time=first,
            quality=1 / sighting_id,
            space_id=self.connection.scalar(select(schema.spaces.c.id))
            or self.add(schema.spaces, name="model-abc"),
            vector=vector_of(sighting_id),
            crop=crop_of(sighting_id),
        )
        refresh_objects(self.connection, [object_id])
        return sighting_id

    def visit(self, object_id, video_id, first, last, **options):
        """A sighting that is announced as it comes and goes."""
        sighting_id = self.sighting(object_id, video_id, first, last, **options)
        self.event(self.row(schema.sightings, sighting_id).verdict, sighting_id, first)
        self.event("left", sighting_id, last)
        return sighting_id

    def event(self, kind, sighting_id, time, **detail):
        sighting = self.row(schema.sightings, sighting_id)
        return self.add(
            schema.events,
            type=kind,
            object_id=sighting.object_id,
            sighting_id=sighting_id,
            video_id=sighting.video_id,
            frame=round(time * FPS) + 1,
            time=time,
            detail=detail,
        )

    def state(self, sighting_id, state, first, last, zone=None):
        self.add(
            schema.states, sighting_id=sighting_id, state=state, zone=zone, **span(first, last)
        )
        self._announce("state", sighting_id, first, last, state=state, zone=zone)

    def relation(self, sighting_id, relation, other, first, last):
        sides = {"sighting_id": sighting_id, "other_sighting_id": other}
        self.add(schema.relations, relation=relation, **sides, **span(first, last))
        other_id = self.row(schema.sightings, other).object_id
        self._announce(
            "relation", sighting_id, first, last, relation=relation, other_object_id=other_id
        )

    def _announce(self, kind, sighting_id, first, last, **detail):
        self.event(kind, sighting_id, first, active=True, **detail)
        self.event(kind, sighting_id, last, active=False, **detail)


def crop_of(sighting_id):
    return JPEG + f"<crop {sighting_id}>".encode() * 600  # longer than one of SQLite's pages


def vector_of(sighting_id):
    return np.random.default_rng(sighting_id).normal(size=32).astype("<f2")


@contextmanager
def building(path):
    with writing(path) as connection:
        yield Builder(connection)


def kitchen(path):
    """Two days, of which the later was run first.

    Objects: cup 1 (both days), hand 2, wine glass 3 (Monday), cup 4 (Tuesday; perhaps cup 1).
    """
    with building(path) as build:
        tuesday = build.video("tuesday.mp4", "2026-03-03T09:00Z")
        monday = build.video("monday.mp4", "2026-03-02T09:00Z")
        cup, hand, glass = map(build.object, ("cup", "hand", "wine glass"))
        doubt = build.object("cup", provisional=True)

        build.visit(cup, tuesday, 5, 15, reason="looks", score=0.8, threshold=0.6)
        build.visit(doubt, tuesday, 50, 60, x=300, score=0.5, candidates=[[cup, 0.5], [glass, 0.1]])

        before, after = build.visit(cup, monday, 0, 10), build.sighting(cup, monday, 11, 20)
        build.visit(cup, monday, 60, 70, reason="looks", score=0.9, candidates=[[glass, 0.2]])
        reach = build.visit(hand, monday, 8, 14, x=120, keypoints=[1.5, 2, 3, 4])
        beside = build.visit(glass, monday, 0, 100, x=400)

        build.state(before, "still", 0, 8)
        build.state(before, "held", 8.1, 10)
        build.state(after, "held", 11, 13)
        build.state(after, "in_zone", 15, 20, zone="Sink")
        build.relation(reach, "holds", before, 8.1, 10)
        build.relation(reach, "holds", after, 11, 13)
        build.relation(beside, "near", after, 16, 20)
    return path
