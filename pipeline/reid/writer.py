"""Carrying out verdicts, alike in the gallery and in the memory."""

from math import inf
from typing import Any

from resight.memory.store.objects import merge_objects
from resight.memory.writing.thinning import thin_views
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.events import VisitEvents
from resight.pipeline.reid.evidence import THRESHOLD
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GalleryIdentity, GallerySighting
from resight.pipeline.reid.verdicts import Verdict
from resight.pipeline.updates import TrackBox, TrackView


class IdentityWriter:
    def __init__(self, writer: MemoryWriter, gallery: Gallery, events: VisitEvents) -> None:
        self._writer = writer
        self._gallery = gallery
        self._events = events

    def write(self, sighting: GallerySighting, part: TrackBox | TrackView) -> None:
        """Store a box or a view, or hold it until its sighting has a verdict."""
        writer = self._writer
        if not sighting.id:
            sighting.unwritten.append(part)
        elif isinstance(part, TrackBox):
            writer.add_box(sighting.id, sighting.label, part)
        else:
            writer.add_view(sighting.id, part)

    def relabel(self, sighting: GallerySighting) -> None:
        """Have the label of a sighting's object voted on again."""
        if sighting.owner:
            self._writer.mark_changed(sighting.owner.id, sighting.first.time)

    def thin(self, sighting: GallerySighting) -> None:
        """Keep in the memory only what a settled sighting adds. The run keeps all its views."""
        if sighting.id:
            thin_views(self._writer.connection, sighting.id)

    def trim(self, sighting: GallerySighting) -> None:
        """Take back the boxes after a sighting's last."""
        last = sighting.last.box
        sighting.unwritten = [part for part in sighting.unwritten if part.frame <= last.frame]
        if sighting.id:
            self._writer.trim_sighting(sighting.id, last)

    def place(self, sighting: GallerySighting, verdict: Verdict) -> None:
        """Give a sighting to the object that the verdict names, or to one of its own."""
        was = sighting.owner
        if was and sighting.alone:
            self.revise(was, verdict)
            return
        identity = verdict.match.identity if verdict.match else self._create(sighting, verdict)
        sighting.hold = verdict.match.claim if verdict.match else THRESHOLD
        sighting.reason = verdict.match.reason if verdict.match else None
        identity.doubt()
        self._writer.mark_changed(identity.id, sighting.first.time)
        if identity is was:
            self._writer.update_sighting(sighting.id, **_evidence(verdict))
            return

        identity.take([sighting])
        self._gallery.note(identity)
        if was:
            was.release(sighting)
            self._writer.mark_changed(was.id, sighting.first.time)
            self._writer.update_sighting(sighting.id, object_id=identity.id, **_evidence(verdict))
            self._events.revised(sighting, was, identity, verdict)
        else:
            self._insert(sighting, identity, verdict)
        self._events.placed(sighting, identity, verdict)

    def revise(self, identity: GalleryIdentity, verdict: Verdict) -> None:
        """Merge an object with its match, or take a provisional one for new if none is left."""
        founder = identity.sightings[0]
        self._writer.update_sighting(founder.id, **_evidence(verdict))
        if verdict.match:
            target, source = sorted([identity, verdict.match.identity], key=_seniority)
            source.sightings[0].hold = verdict.match.claim
            self._merge(source, target)
            self._events.revised(source.sightings[0], source, target, verdict)
        elif identity.provisional and not verdict.unsure:
            identity.provisional = False
            self._writer.confirm_object(identity.id)
            self._events.revised(founder, identity, identity, verdict)

    def _merge(self, source: GalleryIdentity, target: GalleryIdentity) -> None:
        merge_objects(self._writer.connection, source.id, target.id)
        here = source.whole and all(s.video_id == self._writer.video_id for s in source.sightings)
        self._writer.mark_changed(target.id, source.sightings[0].first.time if here else -inf)
        target.take(source.sightings)
        source.successor = target
        self._gallery.drop(source)
        self._gallery.note(target)
        self._events.merged(source)

    def _create(self, sighting: GallerySighting, verdict: Verdict) -> GalleryIdentity:
        object_id = self._writer.add_object(sighting.label, provisional=verdict.unsure)
        return GalleryIdentity(object_id, verdict.unsure, born_in=sighting.video_id)

    def _insert(
        self, sighting: GallerySighting, identity: GalleryIdentity, verdict: Verdict
    ) -> None:
        extent = sighting.first.box, sighting.last.box
        sighting.id = self._writer.add_sighting(
            identity.id, sighting.label, *extent, identity.verdict, **_evidence(verdict)
        )
        for part in sighting.unwritten:
            self.write(sighting, part)
        sighting.unwritten.clear()


def _seniority(identity: GalleryIdentity) -> tuple[bool, int]:
    return identity.born_in is not None, identity.id


def _evidence(verdict: Verdict) -> dict[str, Any]:
    others = [[match.identity.id, round(match.score, 3)] for match in verdict.others]
    return {**verdict.grounds(), "candidates": others}
