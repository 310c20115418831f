"""Events: arrivals and departures by visit, and revisions."""

from typing import Any

from resight.memory.store.schema import VISIT_GAP
from resight.memory.writing.writer import Recorder
from resight.pipeline.reid.identities import Known, Sighting
from resight.pipeline.reid.verdicts import Verdict

VERDICT_DELAY = 2.0  # seconds within which a sighting has its first verdict


class Announcer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._now = (0, 0.0)  # frame and time
        self._visiting: dict[int, Known] = {}

    def advance(self, frame: int, time: float, patience: float = VERDICT_DELAY) -> None:
        """Announce those who have left, once no waiting sighting can prove to be them."""
        self._now = frame, time
        for known in list(self._visiting.values()):
            if known.successor:  # by another camera's verdict
                self.merged(known)
            elif not (last := known.last_in(self._recorder.video_id)):
                del self._visiting[known.id]
            elif not last.live and time - last.last.time > VISIT_GAP + patience:
                self._left(known, last)

    def placed(self, sighting: Sighting, known: Known, verdict: Verdict) -> None:
        before = known.before(sighting)
        if sighting.opens_visit(before):
            if before:
                self._left(known, before)
            absent = self._absence(known, before, sighting)
            rival = verdict.others[0] if verdict.others else None
            self._announce(
                known.verdict,
                known,
                sighting,
                (sighting.first.box.frame, sighting.first.time),
                **verdict.grounds(),
                runner_up=rival and rival.known.id,
                runner_up_score=rival and round(rival.score, 3),
                absent_seconds=absent and round(absent, 3),
            )
        self._visiting[known.id] = known

    def revised(self, sighting: Sighting, was: Known, known: Known, verdict: Verdict) -> None:
        """Say that `sighting` now belongs to `known`, or that `known` is no longer in doubt."""
        detail = {"previous_object_id": was.id, "verdict": known.verdict, **verdict.grounds()}
        self._announce("revised", known, sighting, self._now, **detail)

    def expect_departure(self, known: Known) -> None:
        """Note an object whose arrival an earlier run of this video has announced."""
        self._visiting[known.id] = known

    def merged(self, source: Known) -> None:
        if self._visiting.pop(source.id, None) and source.successor:
            self._visiting[source.successor.id] = source.successor

    def _absence(self, known: Known, before: Sighting | None, sighting: Sighting) -> float | None:
        """Seconds since any camera saw it: 0 if another does now."""
        now = sighting.first.time
        running = (
            s for s in known.sightings if not s.elsewhere and s.video_id != sighting.video_id
        )
        gaps = [max(sighting.epoch + now - s.epoch - s.last.time, 0) for s in running]
        if before:
            own = self._recorder.seconds_since(before.video_id, before.last.time, now)
            gaps += [] if own is None else [own]
        return min(gaps, default=None)

    def _left(self, known: Known, last: Sighting) -> None:
        if self._visiting.pop(known.id, None) and last.video_id == self._recorder.video_id:
            self._announce("left", known, last, (last.last.box.frame, last.last.time))

    def _announce(
        self, kind: str, known: Known, sighting: Sighting, at: tuple[int, float], **detail: Any
    ) -> None:
        self._recorder.announce(kind, known.id, sighting.id, *at, label=sighting.label, **detail)
