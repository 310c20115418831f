"""`Report`: computing the figures of an evaluation, and saving them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

from resight.common.outputs import replacing
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.clips import Clip, Stage
from resight.evaluation.figures import Figures, Mistake, Tracking
from resight.evaluation.matching import Matching
from resight.evaluation.measures import (
    count_verdicts,
    curve,
    quoted_point,
)
from resight.evaluation.outcomes import Arrival
from resight.evaluation.tables import Table, tables
from resight.evaluation.tracking import Scores, idf1_by_horizon, track_eval

MISTAKES_SHOWN = 24  # mistakes shown with their pictures


class Report(Figures):
    """The figures of an evaluation, with ways to print and save them."""

    @classmethod
    def of_arrivals(
        cls,
        names: list[str],
        stages: Sequence[Stage],
        arrivals: list[Arrival],
        earlier: Sequence[Arrival] = (),
    ) -> Self:
        verdicts = {stage: count_verdicts(arrivals, stage, earlier) for stage in stages}
        points = curve(arrivals)
        bare = [replace(arrival, pictures={}) for arrival in arrivals]
        return cls(names, {}, verdicts, points, quoted_point(points), bare, _worst(arrivals))

    @classmethod
    def of_clips(cls, clips: Sequence[Clip], shared_ids: bool = False) -> Self:
        matchings, stages = [Matching(clip) for clip in clips], clips[0].stages

        def tracking(stage: Stage) -> Tracking:
            results = [track_eval(matching, stage) for matching in matchings]
            horizons = idf1_by_horizon(matchings, stage, across=shared_ids and len(clips) > 1)
            return Tracking(Scores.of(results), [Scores.of([one]) for one in results], horizons)

        arrivals = judge_arrivals(matchings, shared_ids)
        report = cls.of_arrivals([clip.name for clip in clips], stages, arrivals)
        return replace(report, tracking={stage: tracking(stage) for stage in stages})

    def to_json(self) -> str:
        plain = asdict(replace(self, worst=[]))
        del plain["worst"]
        for record, arrival in zip(plain["arrivals"], self.arrivals, strict=True):
            del record["pictures"]
            record["offer"] = arrival.offer and arrival.offer._asdict()
        return json.dumps(plain, ensure_ascii=False)

    def write_html(self, path: str | Path) -> None:
        """Write one page that needs no other file."""
        from resight.evaluation.page import render  # matplotlib is slow to import

        with replacing(Path(path), "a report", is_report) as draft:
            draft.write_text(render(self), encoding="utf-8", errors="replace")

    def tables(self) -> list[Table]:
        """Those that have something to show."""
        return tables(self)


def _worst(arrivals: Sequence[Arrival]) -> list[Mistake]:
    """The surest false matches, then the returns that scored lowest, then those never boxed."""

    def gravity(arrival: Arrival) -> tuple[bool, bool, float]:
        false = arrival.answers["final"].outcome != "missed"
        score = arrival.offer.score if arrival.offer else 0
        return false, bool(arrival.pictures), score if false else -score

    wrong = ("mistaken", "accepted", "missed")
    mistakes = [a for a in arrivals if a.answers["final"].outcome in wrong]
    return [
        Mistake(a, {caption: crop for caption, make in a.pictures.items() if (crop := make())})
        for a in sorted(mistakes, key=gravity, reverse=True)[:MISTAKES_SHOWN]
    ]


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>resight evaluation</title>" in file.read(2**10)
