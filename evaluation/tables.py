"""The figures of an evaluation as tables, for the terminal and the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resight.evaluation.figures import Figures
from resight.evaluation.measures import (
    PROMPT_SECONDS,
    STRANGERS_ACCEPTED,
)
from resight.evaluation.outcomes import OF_RETURNS, OF_STRANGERS
from resight.evaluation.tracking import Scores

ALL = "all"


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def tables(figures: Figures) -> list[Table]:
    """Those that have something to show."""
    every = *_tracking_tables(figures), *_verdict_tables(figures)
    return [table for table in every if table.rows]


def _tracking_tables(figures: Figures) -> Iterator[Table]:
    def cells(scores: Scores) -> Iterator[object]:
        return (f"{100 * v:.1f}" if isinstance(v, float) else v for v in vars(scores).values())

    stages = figures.tracking.items()
    rows = [
        [name, stage, *cells(tracking.videos[number])]
        for number, name in enumerate(figures.names)
        for stage, tracking in stages
    ]
    if len(figures.names) > 1:
        rows += [[ALL, stage, *cells(tracking.overall)] for stage, tracking in stages]
    columns = (name.removeprefix("CLR_") for name in Scores.__annotations__)
    yield Table("Tracking", ["video", "ids", *columns], rows)

    horizons = next((tracking.idf1_by_horizon for _, tracking in stages), {})
    rows = [[s, *(f"{100 * v:.1f}" for v in t.idf1_by_horizon.values())] for s, t in stages]
    yield Table("IDF1 by time horizon", ["ids", *horizons], rows)


def _verdict_tables(figures: Figures) -> Iterator[Table]:
    stages = figures.verdicts.items()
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
    point = figures.at_5_percent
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
