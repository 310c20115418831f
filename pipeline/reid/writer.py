"""Carrying out verdicts, alike in the gallery and in the memory."""

from math import inf
from typing import Any

from resight.memory.store.schema import objects, sightings, views
from resight.memory.writing.objects import merge_objects
from resight.memory.writing.thinning import thin_views
from resight.memory.writing.writer import Recorder
from resight.pipeline.reid.events import Announcer
from resight.pipeline.reid.evidence import THRESHOLD
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import Known, Sighting
from resight.pipeline.reid.verdicts import Verdict
from resight.pipeline.updates import Box, View


class Ledger:
    def __init__(self, recorder: Recorder, gallery: Gallery, announcer: Announcer) -> None:
        self._recorder = recorder
        self._gallery = gallery
        self._announcer = announcer

    def write(self, sighting: Sighting, part: Box | View) -> None:
        """Store a box or a view, or hold it until its sighting has a verdict."""
        recorder = self._recorder
        if not sighting.id:
            sighting.unwritten.append(part)
        elif isinstance(part, Box):
            recorder.add_box(sighting.id, sighting.label, part)
        else:
            recorder.add(
                views,
                sighting_id=sighting.id,
                frame=part.frame,
                time=part.time,
                quality=part.quality,
                crop=part.crop,
                space_id=recorder.space_id(part.space),
                vector=part.vector,
                query_space_id=part.query_space and recorder.space_id(part.query_space),
                query=part.query,
            )

    def touch(self, sighting: Sighting) -> None:
        """Have the label of a sighting's object voted on again."""
        if sighting.owner:
            self._recorder.touch(sighting.owner.id, sighting.first.time)

    def thin(self, sighting: Sighting) -> None:
        """Keep in the memory only what a settled sighting adds. The run still has all its looks."""
        if sighting.id:
            thin_views(self._recorder.connection, sighting.id)

    def trim(self, sighting: Sighting) -> None:
        """Take back the boxes after a sighting's last."""
        last = sighting.last.box
        sighting.unwritten = [part for part in sighting.unwritten if part.frame <= last.frame]
        if sighting.id:
            self._recorder.trim(sighting.id, last.frame, last.time)

    def place(self, sighting: Sighting, verdict: Verdict) -> None:
        """Give a sighting to the object that the verdict names, or to one of its own."""
        was = sighting.owner
        if was and sighting.alone:
            self.revise(was, verdict)
            return
        known = verdict.match.known if verdict.match else self._create(sighting, verdict)
        sighting.hold = verdict.match.claim if verdict.match else THRESHOLD
        sighting.reason = verdict.match.reason if verdict.match else None
        known.doubt()
        self._recorder.touch(known.id, sighting.first.time)
        if known is was:
            self._recorder.change(sightings, sighting.id, **_evidence(verdict))
            return

        known.take([sighting])
        self._gallery.note(known)
        if was:
            was.release(sighting)
            self._recorder.touch(was.id, sighting.first.time)
            self._recorder.change(sightings, sighting.id, object_id=known.id, **_evidence(verdict))
            self._announcer.revised(sighting, was, known, verdict)
        else:
            self._insert(sighting, known, verdict)
        self._announcer.placed(sighting, known, verdict)

    def revise(self, known: Known, verdict: Verdict) -> None:
        """Merge an object with its match, or take a provisional one for new if none is left."""
        founder = known.sightings[0]
        self._recorder.change(sightings, founder.id, **_evidence(verdict))
        if verdict.match:
            target, source = sorted([known, verdict.match.known], key=_seniority)
            source.sightings[0].hold = verdict.match.claim
            self._merge(source, target)
            self._announcer.revised(source.sightings[0], source, target, verdict)
        elif known.provisional and not verdict.unsure:
            known.provisional = False
            self._recorder.change(objects, known.id, provisional=False)
            self._recorder.touch(known.id)
            self._announcer.revised(founder, known, known, verdict)

    def _merge(self, source: Known, target: Known) -> None:
        merge_objects(self._recorder.connection, source.id, target.id)
        here = source.whole and all(s.video_id == self._recorder.video_id for s in source.sightings)
        self._recorder.touch(target.id, source.sightings[0].first.time if here else -inf)
        target.take(source.sightings)
        source.successor = target
        self._gallery.drop(source)
        self._gallery.note(target)
        self._announcer.merged(source)

    def _create(self, sighting: Sighting, verdict: Verdict) -> Known:
        object_id = self._recorder.add(objects, label=sighting.label, provisional=verdict.unsure)
        return Known(object_id, verdict.unsure, born_in=sighting.video_id)

    def _insert(self, sighting: Sighting, known: Known, verdict: Verdict) -> None:
        first, last = sighting.first.box, sighting.last.box
        sighting.id = self._recorder.add(
            sightings,
            video_id=sighting.video_id,
            object_id=known.id,
            label=sighting.label,
            first_frame=first.frame,
            last_frame=last.frame,
            first_time=first.time,
            last_time=last.time,
            verdict=known.verdict,
            first_verdict=known.verdict,
            first_object_id=known.id,
            decided_time=last.time,
            **_evidence(verdict),
        )
        for part in sighting.unwritten:
            self.write(sighting, part)
        sighting.unwritten.clear()


def _seniority(known: Known) -> tuple[bool, int]:
    return known.born_in is not None, known.id


def _evidence(verdict: Verdict) -> dict[str, Any]:
    others = [[match.known.id, round(match.score, 3)] for match in verdict.others]
    return {**verdict.grounds(), "candidates": others}
