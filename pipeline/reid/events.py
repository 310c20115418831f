"""Events: arrivals and departures by visit, and revisions."""

from typing import Any

from resight.memory.store.visits import ends_visit
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.identities import GalleryIdentity, GallerySighting
from resight.pipeline.reid.verdicts import Verdict

VERDICT_DELAY = 2.0  # seconds within which a sighting has its first verdict


class VisitEvents:
    def __init__(self, writer: MemoryWriter, visiting: dict[int, GalleryIdentity]) -> None:
        """`visiting` has the objects, by id, that have arrived and not yet left."""
        self._writer = writer
        self._visiting = visiting
        self._now = (0, 0.0)  # frame and time, as `advance` last gave them

    def advance(self, frame: int, time: float, patience: float = VERDICT_DELAY) -> None:
        """Announce those who have left, once no waiting sighting can prove to be them."""
        self._now = frame, time
        for identity in list(self._visiting.values()):
            if identity.successor:  # by another camera's verdict
                self.merged(identity)
            elif not (last := identity.last_in(self._writer.video_id)):
                del self._visiting[identity.id]
            elif not last.live and ends_visit(time - last.last.time - patience):
                self._left(identity, last)

    def placed(
        self, sighting: GallerySighting, identity: GalleryIdentity, verdict: Verdict
    ) -> None:
        before = identity.before(sighting)
        if sighting.opens_visit(before):
            if before:
                self._left(identity, before)
            absent = self._absence(identity, before, sighting)
            rival = verdict.others[0] if verdict.others else None
            self._announce(
                identity.verdict,
                identity,
                sighting,
                (sighting.first.box.frame, sighting.first.time),
                **verdict.grounds(),
                runner_up=rival and rival.identity.id,
                runner_up_score=rival and round(rival.score, 3),
                absent_seconds=absent and round(absent, 3),
            )
        self._visiting[identity.id] = identity

    def revised(
        self,
        sighting: GallerySighting,
        was: GalleryIdentity,
        identity: GalleryIdentity,
        verdict: Verdict,
    ) -> None:
        """Say that `sighting` now belongs to `identity`, or that this is no longer in doubt."""
        detail = {"previous_object_id": was.id, "verdict": identity.verdict, **verdict.grounds()}
        self._announce("revised", identity, sighting, self._now, **detail)

    def expect_departure(self, identity: GalleryIdentity) -> None:
        """Note an object whose arrival an earlier run of this video has announced."""
        self._visiting[identity.id] = identity

    def merged(self, source: GalleryIdentity) -> None:
        if self._visiting.pop(source.id, None) and source.successor:
            self._visiting[source.successor.id] = source.successor

    def _absence(
        self, identity: GalleryIdentity, before: GallerySighting | None, sighting: GallerySighting
    ) -> float | None:
        """Seconds since any camera saw it: 0 if another does now."""
        now = sighting.first.time
        running = (
            s for s in identity.sightings if not s.elsewhere and s.video_id != sighting.video_id
        )
        gaps = [max(sighting.epoch + now - s.epoch - s.last.time, 0) for s in running]
        if before:
            own = self._writer.seconds_since(before.video_id, before.last.time, now)
            gaps += [] if own is None else [own]
        return min(gaps, default=None)

    def _left(self, identity: GalleryIdentity, last: GallerySighting) -> None:
        if self._visiting.pop(identity.id, None) and last.video_id == self._writer.video_id:
            self._announce("left", identity, last, (last.last.box.frame, last.last.time))

    def _announce(
        self,
        kind: str,
        identity: GalleryIdentity,
        sighting: GallerySighting,
        at: tuple[int, float],
        **detail: Any,
    ) -> None:
        self._writer.add_event(kind, identity.id, sighting.id, *at, label=sighting.label, **detail)
