"""`Report`: every figure of one evaluation, as records and as tables."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from resight.common.outputs import replacing
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.clips import Clip, Stage
from resight.evaluation.matching import Matching
from resight.evaluation.measures import (
    PROMPT_SECONDS,
    STRANGERS_ACCEPTED,
    Point,
    Verdicts,
    count_verdicts,
    curve,
    quoted_point,
)
from resight.evaluation.outcomes import OF_RETURNS, OF_STRANGERS, Arrival
from resight.evaluation.tracking import Scores, idf1_by_horizon, track_eval

WORST = 24  # mistakes shown with their pictures
ALL = "all"


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Mistake(NamedTuple):
    arrival: Arrival
    crops: dict[str, bytes]  # JPEG, by caption


@dataclass(frozen=True)
class Tracking:
    overall: Scores
    videos: list[Scores]
    idf1_by_horizon: dict[str, float]


@dataclass(frozen=True)
class Report:
    """A memory is scored at the stages `first` and `final`; a tracker's file has only the last."""

    names: list[str]  # of the videos, or of the folder of crops
    tracking: dict[Stage, Tracking]  # empty for crops
    verdicts: dict[Stage, Verdicts]
    curve: list[Point]
    at_5_percent: Point | None
    arrivals: list[Arrival] = field(repr=False)
    worst: list[Mistake] = field(repr=False)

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
        tables = *self._tracking_tables(), *self._verdict_tables()
        return [table for table in tables if table.rows]

    def _tracking_tables(self) -> Iterator[Table]:
        def cells(scores: Scores) -> Iterator[object]:
            return (f"{100 * v:.1f}" if isinstance(v, float) else v for v in vars(scores).values())

        stages = self.tracking.items()
        rows = [
            [name, stage, *cells(tracking.videos[number])]
            for number, name in enumerate(self.names)
            for stage, tracking in stages
        ]
        if len(self.names) > 1:
            rows += [[ALL, stage, *cells(tracking.overall)] for stage, tracking in stages]
        columns = (name.removeprefix("CLR_") for name in Scores.__annotations__)
        yield Table("Tracking", ["video", "ids", *columns], rows)

        horizons = next((tracking.idf1_by_horizon for _, tracking in stages), {})
        rows = [[s, *(f"{100 * v:.1f}" for v in t.idf1_by_horizon.values())] for s, t in stages]
        yield Table("IDF1 by time horizon", ["ids", *horizons], rows)

    def _verdict_tables(self) -> Iterator[Table]:
        stages = self.verdicts.items()
        yield Table(
            "Returns",
            ["verdict", "absence", *OF_RETURNS],
            [
                [stage, absence, *outcomes.values()]
                for stage, verdicts in stages
                for absence, outcomes in {**verdicts.by_absence, ALL: verdicts.returns}.items()
                if outcomes["recognised"].total or absence == ALL
            ],
        )
        rows = [[stage, *verdicts.strangers.values()] for stage, verdicts in stages]
        yield Table("Strangers", ["verdict", *OF_STRANGERS], rows)
        point = self.at_5_percent
        yield Table(
            f"At the best threshold that accepts at most {STRANGERS_ACCEPTED:.0%} of strangers",
            ["threshold", "recognised", "accepted"],
            [[point.threshold, point.recognised, point.accepted]] if point else [],
        )
        yield Table(
            "As the memory fills",
            ["verdict", "individuals", "recognised", "strangers accepted"],
            [
                [stage, size, *shares.values()]
                for stage, verdicts in stages
                for size, shares in verdicts.by_memory_size.items()
            ],
        )
        yield Table(
            "Seconds until the verdict",
            ["verdict", "median", "90%", "longest", f"within {PROMPT_SECONDS:g} s"],
            [
                [stage, *(f"{s:.2f}" for s in (d.median, d.ninth_decile, d.longest)), d.prompt]
                for stage, verdicts in stages
                if (d := verdicts.delay)
            ],
        )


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
        for a in sorted(mistakes, key=gravity, reverse=True)[:WORST]
    ]


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>resight evaluation</title>" in file.read(2**10)
