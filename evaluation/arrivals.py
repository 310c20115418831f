"""Finding each true arrival in the ground truth, and judging the id that it was given."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from resight.evaluation.clips import Clip, Stage, StoredVerdict
from resight.evaluation.matching import Matching
from resight.evaluation.metrics.frames import ROUNDING
from resight.evaluation.outcomes import Answer, Arrival, Offer, Picture, captioned, outcome_of
from resight.memory.store.visits import ends_visit

Who = tuple[int, int]  # a true id, after the number of the video that it holds in


class Hit(NamedTuple):
    """A tracker's box that lies on a true one."""

    overlap: float
    time: float
    who: Who
    ids: dict[Stage, int]
    sighting: int | None
    picture: Picture


class TrueVisit(NamedTuple):
    start: float  # seconds
    end: float
    who: Who
    hits: list[Hit]


class Past:
    """Whom each id has been on so far, and who has been in view."""

    def __init__(self) -> None:
        self.left: dict[Who, tuple[int, float]] = {}  # the video and time of its last visit's end
        self.votes: dict[tuple[Stage, int], Counter[Who]] = defaultdict(Counter)
        self._portraits: dict[Who, Hit] = {}

    def add(self, hit: Hit) -> None:
        for key in hit.ids.items():
            self.votes[key][hit.who] += 1
        if hit.overlap >= self._portraits.get(hit.who, hit).overlap:
            self._portraits[hit.who] = hit

    def owner(self, stage: Stage, object_id: int) -> Who | None:
        votes = self.votes.get((stage, object_id))
        return votes.most_common(1)[0][0] if votes else None

    def portrait(self, who: Who | None) -> Picture | None:
        return self._portraits[who].picture if who in self._portraits else None


def judge_arrivals(matchings: Sequence[Matching], shared_ids: bool = False) -> list[Arrival]:
    """Take the videos in order. With `shared_ids`, an id means the same in all their files."""
    past, arrivals = Past(), []
    for video, matching in enumerate(matchings):
        clip = matching.clip
        if clip.sightings is None and not shared_ids:
            past = Past()  # a tracker numbers each video afresh
        hits = dict(_hits(matching, 0 if shared_ids else video))
        subjects = _subjects(hits.values())
        coming = deque(hits.values())
        for visit in sorted(_visits(clip, hits, 0 if shared_ids else video)):
            while coming and coming[0].time < visit.start:
                past.add(coming.popleft())
            if visit.hits or visit.who in past.left:  # an unseen stranger got no verdict
                arrivals.append(_judge(clip, video, visit, past, subjects))
            past.left[visit.who] = video, visit.end
        for hit in coming:
            past.add(hit)
    return arrivals


def _hits(matching: Matching, scope: int) -> Iterator[tuple[int, Hit]]:
    """Each with its row of the truth, earliest first."""
    clip = matching.clip
    times, true_ids = clip.times(clip.truth.frames).tolist(), clip.truth.ids.tolist()
    ids = {stage: clip.ids(stage).tolist() for stage in clip.stages}
    for true, found, overlap in matching.pairs:
        given = {stage: ids[stage][found] for stage in ids}
        sighting = None if clip.sightings is None else int(clip.sightings[found])
        who, picture = (scope, true_ids[true]), partial(clip.picture, found)
        yield true, Hit(overlap, times[true], who, given, sighting, picture)


def _visits(clip: Clip, hits: dict[int, Hit], scope: int) -> Iterator[TrueVisit]:
    """Rows that are to be ignored still show that the individual was there."""
    truth = clip.truth
    times = clip.times(truth.frames)
    order = np.lexsort((truth.frames, truth.ids))
    breaks = (np.diff(truth.ids[order]) != 0) | (ends_visit(np.diff(times[order]) - ROUNDING))
    for rows in np.split(order, np.flatnonzero(breaks) + 1):
        if truth.scores[rows].any():
            who = scope, int(truth.ids[rows[0]])
            own = [hits[row] for row in rows.tolist() if row in hits]
            yield TrueVisit(float(times[rows[0]]), float(times[rows[-1]]), who, own)


def _subjects(hits: Iterable[Hit]) -> dict[int | None, Who]:
    """Whom each sighting mostly shows."""
    counts = Counter((hit.sighting, hit.who) for hit in hits)
    return dict(pair for pair, _ in reversed(counts.most_common()))


def _judge(
    clip: Clip, video: int, visit: TrueVisit, past: Past, subjects: dict[int | None, Who]
) -> Arrival:
    left = past.left.get(visit.who)
    absence = round(visit.start - left[1], 3) if left and left[0] == video else None
    facts = clip.name, round(visit.start, 3), str(visit.who[1]), bool(left), absence, len(past.left)
    if not visit.hits:
        return Arrival(*facts, dict.fromkeys(clip.stages, Answer("missed")))

    final_id = _commonest(hit.ids["final"] for hit in visit.hits)
    holding = [hit for hit in visit.hits if hit.ids["final"] == final_id]
    # Another's box that brushes past is not this arrival's first verdict.
    opening = next((hit for hit in visit.hits if subjects[hit.sighting] == visit.who), holding[0])
    verdicts = [clip.verdicts[hit.sighting] for hit in holding if hit.sighting is not None]

    def answer(stage: Stage, hit: Hit, times: Iterable[float | None]) -> Answer:
        owner = past.owner(stage, hit.ids[stage])
        unsure = hit.sighting is not None and clip.verdicts[hit.sighting].unsure[stage]
        outcome = outcome_of(bool(left), None if owner is None else owner == visit.who, unsure)
        delays = (round(max(t - visit.hits[0].time, 0), 3) for t in times if t is not None)
        return Answer(outcome, hit.ids[stage], min(delays, default=None))

    answers: dict[Stage, Answer] = {}
    if opening.sighting is not None:
        answers["first"] = answer("first", opening, [clip.verdicts[opening.sighting].decided])
    answers["final"] = answer("final", holding[0], {verdict.settled for verdict in verdicts})
    owner = past.owner("final", final_id)
    pictures = captioned(
        max(holding, key=lambda hit: hit.overlap).picture,
        past.portrait(visit.who),
        past.portrait(None if owner == visit.who else owner),
    )
    offer = _offer(verdicts[0], final_id, visit.who, past) if verdicts else None
    return Arrival(*facts, answers, offer, pictures)


def _offer(verdict: StoredVerdict, final_id: int, who: Who, past: Past) -> Offer | None:
    if owner := past.owner("final", final_id):
        return Offer(verdict.score, owner == who)
    known = ((score, past.owner("final", other)) for other, score in verdict.candidates.items())
    offers = (Offer(score, owner == who) for score, owner in known if owner)
    return max(offers, key=lambda offer: offer.score, default=None)


def _commonest[T](values: Iterable[T]) -> T:
    return Counter(values).most_common(1)[0][0]
