"""A person's word on who is who: naming, merging, splitting and settling."""

import logging
from collections.abc import Collection
from itertools import pairwise

from sqlalchemy import Connection, insert, select, update

from resight.configs import ResightError
from resight.memory.corrections.anchors import (
    anchor,
    anchor_visits,
    anchors_within,
    lift_anchors,
    longest,
)
from resight.memory.corrections.cutting import cut_all
from resight.memory.queries.evidence import evidence_for
from resight.memory.queries.filters import Selection
from resight.memory.queries.lookup import as_id, dormant_objects, fold, identities, names
from resight.memory.store.checkpoints import discard_checkpoints
from resight.memory.store.objects import copy_name, merge_objects, refresh_objects
from resight.memory.store.schema import events, objects, sightings, videos
from resight.memory.store.timeline import AnyRow, rank, sightings_of
from resight.memory.store.times import ROUNDING, format_seconds

log = logging.getLogger(__name__)

LONGEST_NAME = 200  # characters


def name_object(connection: Connection, object_id: int, name: str | None) -> None:
    name = (name or "").strip() or None
    if name:
        if as_id(name) is not None:
            raise ResightError(f"{name!r} would be taken for an id; add a letter to the name")
        if len(name) > LONGEST_NAME:
            raise ResightError(f"a name may have at most {LONGEST_NAME} characters; shorten it")
        for taken, holder in names(connection).items():
            if fold(taken) == fold(name) and holder != object_id:
                raise ResightError(
                    f"object {holder} is already named {taken!r}; merge the two, or choose another"
                )
        for holder in dormant_objects(connection, name):
            copy_name(connection, holder)  # it has none, so its corrections give this one up
    _change(connection, object_id, name=name)
    shown = longest(sightings_of(connection, object_id))
    anchor(connection, "name", shown.id)
    copy_name(connection, object_id)
    announce(connection, "name", shown.id, object_id)


def merge(connection: Connection, source: int, target: int, kind: str = "merge") -> None:
    if source == target:
        raise ResightError(f"both are already object {target}; there is nothing to merge")
    sides = sightings_of(connection, source), sightings_of(connection, target)
    _refuse_overlap(connection, *sides)
    known = identities(connection, [source, target])
    if known[source].name and known[target].name:
        log.warning("the name %r gives way to %r", known[source].name, known[target].name)

    for object_id in source, target:  # first, as a visit of each may become one
        anchor_visits(connection, kind, object_id)
    merge_objects(connection, source, target)
    _change(connection, target, provisional=known[source].provisional and known[target].provisional)
    returning = max(sides[0][0], sides[1][0], key=lambda row: rank(row, row.first_time))
    overrule(connection, returning.id)
    refresh_objects(connection, [target])
    announce(connection, kind, sides[0][0].id, source)


def settle(connection: Connection, object_id: int, same_as: int | None) -> None:
    if not identities(connection, [object_id])[object_id].provisional:
        raise ResightError(f"object {object_id} is not unsure; use merge or split to change it")
    if same_as is not None:
        merge(connection, object_id, same_as, "settle")
        return
    own = sightings_of(connection, object_id)
    _change(connection, object_id, provisional=False)
    rivals = evidence_for(connection, [own[0].id])[own[0].id].candidates
    for rival in rivals or (None,):
        anchor(connection, "settle", longest(own).id, apart_from=rival.id if rival else None)
    for each in object_id, *(rival.id for rival in rivals):
        anchor_visits(connection, "settle", each)
    overrule(connection, own[0].id)
    refresh_objects(connection, [object_id])
    announce(connection, "settle", own[0].id, object_id)


def sightings_within(connection: Connection, object_id: int, selection: Selection) -> list[int]:
    """An object's sightings in a video and a range of time, cut where they cross its ends."""
    chosen = [sightings.c.object_id == object_id, *selection.on_videos()]
    if selection.since is not None:
        cut_all(connection, selection.since - ROUNDING, *chosen)
    if selection.until is not None:
        cut_all(connection, selection.until + ROUNDING, *chosen)
    query = select(sightings.c.id).join(videos).where(*chosen, *selection.overlaps(sightings))
    return list(connection.scalars(query))


def split(
    connection: Connection, source: int, sighting_ids: Collection[int], target: int | None
) -> int:
    """Give some of an object's sightings to `target`, or to a new object. Returns its id."""
    own, chosen = sightings_of(connection, source), set(sighting_ids)
    moved = [row for row in own if row.id in chosen]
    advice = f"`resight sightings {source}` lists them"
    if strays := chosen - {row.id for row in own}:
        raise ResightError(f"sighting {min(strays)} is not one of object {source}'s; {advice}")
    if not 0 < len(moved) < len(own):
        share = "all" if moved else "none"
        raise ResightError(f"that is {share} of object {source}'s sightings, not some; {advice}")
    if target == source:
        raise ResightError(f"they already belong to object {source}; name another, or none")
    if target is None:
        target = connection.execute(insert(objects), {"label": moved[0].label}).lastrowid
    _refuse_overlap(connection, moved, sightings_of(connection, target))

    anchor_visits(connection, "split", target, source)
    for row in moved:
        lift_anchors(connection, anchors_within([row]))
        connection.execute(update(sightings).where(sightings.c.id == row.id), {"object_id": target})

    # A redo must be able to draw the same line, so both sides are anchored, and so is each cut.
    video_ids = {row.video_id for row in moved}
    ends = {(row.video_id, row.last_frame): row.id in chosen for row in own}
    for row in own:
        if row.video_id in video_ids:
            other = source if row.id in chosen else target
            anchor(connection, "split", row.id, other)
            if ends.get((row.video_id, row.first_frame - 1)) == (row.id not in chosen):
                anchor(connection, "split", row.id, other, at_start=True)
    anchor_visits(connection, "split", source, target)
    overrule(connection, moved[0].id)
    refresh_objects(connection, [source, target])
    announce(connection, "split", moved[0].id, source)
    return target


def announce(connection: Connection, kind: str, sighting_id: int, previous: int) -> int:
    """Add the `revised` event for a correction, and return its id."""
    row = connection.execute(select(sightings).where(sightings.c.id == sighting_id)).one()
    detail = {
        "label": identities(connection, [row.object_id])[row.object_id].label,
        "previous_object_id": previous,
        "verdict": row.verdict,
        "score": None,
        "threshold": None,
        "reason": "correction",
        "correction": kind,
    }
    event = {"type": "revised", "object_id": row.object_id, "sighting_id": row.id, "detail": detail}
    place = {"video_id": row.video_id, "frame": row.first_frame, "time": row.first_time}
    return connection.execute(insert(events), event | place).lastrowid


def overrule(connection: Connection, sighting_id: int) -> None:
    """A sighting's verdict now rests on a person's word, not on a score."""
    evidence = {"reason": "correction", "score": None, "threshold": None}
    connection.execute(update(sightings).where(sightings.c.id == sighting_id), evidence)
    discard_checkpoints(connection)


def _refuse_overlap(connection: Connection, ones: list[AnyRow], others: list[AnyRow]) -> None:
    rows = sorted([*ones, *others], key=lambda row: (row.video_id, row.first_frame))
    for earlier, later in pairwise(rows):
        if earlier.video_id == later.video_id and later.first_frame <= earlier.last_frame:
            video = connection.scalar(select(videos.c.name).where(videos.c.id == later.video_id))
            raise ResightError(
                f"objects {ones[0].object_id} and {others[0].object_id} are both in view in "
                f"{video} at {format_seconds(later.first_time)} (sightings {earlier.id} and "
                f"{later.id}), so they are not one thing; split the wrong sighting off first"
            )


def _change(connection: Connection, object_id: int, **values: object) -> None:
    connection.execute(update(objects).where(objects.c.id == object_id), values)
