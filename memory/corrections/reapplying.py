"""Putting a person's corrections back after a video has been run again."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from sqlalchemy import Connection, insert, select, update

from resight.memory.corrections.anchors import locate
from resight.memory.corrections.cutting import cut_sighting
from resight.memory.corrections.edits import announce, overrule
from resight.memory.queries.lookup import fold, names
from resight.memory.store.objects import merge_objects, refresh_objects
from resight.memory.store.schema import corrections, objects, sightings, videos
from resight.memory.store.timeline import AnyRow, visits_of
from resight.memory.store.times import ROUNDING, format_seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    """Whose a sighting should be."""

    sighting: AnyRow
    correction: AnyRow | None  # None leaves it with its owner
    anchored: bool = False  # the correction lies on this very sighting

    @property
    def object_id(self) -> int:
        return (self.correction or self.sighting).object_id


def reapply_corrections(connection: Connection, video_id: int) -> list[int]:
    """Make a video that has just been run agree with what a person said of it.

    A corrected object gets its id and name back. Returns the ids of the `revised` events.
    """
    anchored = _find_anchors(connection, video_id)
    if not anchored:
        return []
    for correction in anchored.values():
        _revive(connection, correction)
    targets = {correction.object_id for correction in anchored.values()}
    claims = _claims(connection, video_id, anchored, targets)

    moves: dict[tuple[int, int], Claim] = {}  # the first from each object to each other
    for claim, target in _award(connection, claims, targets):
        row = claim.sighting
        if target != row.object_id:
            this = sightings.c.id == row.id
            connection.execute(update(sightings).where(this), {"object_id": target})
            moves.setdefault((row.object_id, target), claim)

    heirs = dict(moves.keys())
    left = visits_of(connection, heirs.keys())
    for source in heirs.keys() - left.keys():
        merge_objects(connection, source, heirs[source])
    refresh_objects(connection, targets.union(*moves))
    for claim in moves.values():
        overrule(connection, claim.sighting.id)
    return [
        announce(connection, c.correction.kind if c.correction else "split", c.sighting.id, source)
        for (source, _), c in moves.items()
    ]


def _find_anchors(connection: Connection, video_id: int) -> dict[int, AnyRow]:
    """The correction on each sighting. One that is said to be two objects is cut."""
    rows = connection.execute(
        select(corrections)
        .join(videos, videos.c.fingerprint == corrections.c.fingerprint)
        .where(videos.c.id == video_id)
        .order_by(corrections.c.time, corrections.c.id)
    )
    found = defaultdict(list)
    missing: dict[int, float] = {}  # by object, the time of its first anchor with nothing at it
    for correction in rows.all():
        if sighting_id := locate(connection, video_id, correction):
            found[sighting_id].append(correction)
        else:
            missing.setdefault(correction.object_id, correction.time)
    for object_id, time in missing.items():
        when = format_seconds(time)
        log.warning("nothing is now seen where object %d was corrected, at %s", object_id, when)

    anchored = {}
    for sighting_id, own in found.items():
        anchored[sighting_id] = own[0]
        for earlier, later in pairwise(own):
            if later.object_id != earlier.object_id:
                rest = cut_sighting(connection, sighting_id, later.time - ROUNDING)
                sighting_id = rest or sighting_id
                anchored[sighting_id] = later
    return anchored


def _revive(connection: Connection, correction: AnyRow) -> None:
    """An object that was seen only in this video lost its sightings to the redo."""
    taken = correction.name and fold(correction.name) in map(fold, names(connection))
    dead = (objects.c.id == correction.object_id) & objects.c.forgotten
    values = {"forgotten": False, "name": None if taken else correction.name}
    connection.execute(update(objects).where(dead), values)


def _claims(
    connection: Connection, video_id: int, anchored: dict[int, AnyRow], targets: set[int]
) -> list[Claim]:
    """A sighting goes with the nearest anchor in its visit.

    An object that this run made goes whole, if its anchors agree.
    """
    owners = connection.scalars(select(sightings.c.object_id).where(sightings.c.id.in_(anchored)))
    claims = []
    for visits in visits_of(connection, targets.union(owners)).values():
        here = [visit for visit in visits if visit[0].video_id == video_id]
        said = [anchored[row.id] for visit in here for row in visit if row.id in anchored]
        goes_whole = len(here) == len(visits) and len({each.object_id for each in said}) == 1
        for visit in here:
            near = [anchored[row.id] for row in visit if row.id in anchored]
            near = near or (said if goes_whole else [])
            for row in visit:
                middle = (row.first_time + row.last_time) / 2
                nearest = min(near, key=lambda each: abs(each.time - middle), default=None)
                claims.append(Claim(row, anchored.get(row.id, nearest), row.id in anchored))
    return claims


def _award(
    connection: Connection, claims: list[Claim], targets: set[int]
) -> list[tuple[Claim, int]]:
    """Each sighting's owner, so that no object is in two places: a person's word comes first."""
    held: dict[int, list[AnyRow]] = defaultdict(list)
    spares: dict[int, int] = {}
    awards = []
    for claim in sorted(claims, key=lambda claim: (not claim.anchored, not claim.correction)):
        row, owner = claim.sighting, claim.object_id
        if any(
            row.first_frame <= h.last_frame and h.first_frame <= row.last_frame for h in held[owner]
        ):
            owner = row.object_id
            if owner in targets:
                if owner not in spares:
                    spares[owner] = connection.execute(
                        insert(objects), {"label": row.label}
                    ).lastrowid
                owner = spares[owner]
        elif owner in targets:
            held[owner].append(row)
        awards.append((claim, owner))
    return sorted(awards, key=lambda award: award[0].sighting.first_time)
