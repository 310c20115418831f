"""The report's plots, as SVG."""

import io
from collections.abc import Callable, Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from resight.evaluation.figures import Figures
from resight.evaluation.measures import PROMPT_SECONDS, STRANGERS_ACCEPTED, Share
from resight.evaluation.outcomes import OF_RETURNS

INCHES = (5.4, 3.4)
MIN_LABELLED_SHARE = 0.05  # share of a bar from which a count fits in it
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {
    "recognised": "#009e73",
    "missed": "#e69f00",
    "mistaken": "#d55e00",
    "accepted": "#d55e00",
    "unsure": "#999999",
    "first": "#56b4e9",
    "final": "#0072b2",
}
LINES = {"first": "--", "final": "-"}
MARKED = {"first": "x--", "final": "o-"}


def plots(report: Figures) -> Iterator[tuple[str, bytes]]:
    """Each with its title, unless it would be empty."""
    final = report.verdicts["final"]
    wanted: list[tuple[str, Callable[[Axes, Figures], None], object]] = [
        ("Returns by length of absence", _returns, final.returns["recognised"].total),
        ("Recognised against strangers accepted", _curve, report.curve),
        ("IDF1 by time horizon", _horizons, report.tracking),
        ("As the memory fills", _filling, final.by_memory_size),
        ("Delay until the verdict", _delays, final.delay),
    ]
    for title, draw, content in wanted:
        if content:
            figure = Figure(INCHES, layout="constrained")
            axes = figure.subplots()
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes, report)
            figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize="small")
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            yield title, svg.getvalue()


def _returns(axes: Axes, report: Figures) -> None:
    bars = {
        f"{absence}, {stage}": verdicts.by_absence[absence]
        for absence, outcomes in report.verdicts["final"].by_absence.items()
        for stage, verdicts in report.verdicts.items()
        if outcomes["recognised"].total
    }
    lefts = [0.0] * len(bars)
    for outcome in OF_RETURNS:
        shares = [outcomes[outcome] for outcomes in bars.values()]
        widths = _rates(shares)
        drawn = axes.barh(list(bars), widths, left=lefts, color=COLOURS[outcome], label=outcome)
        counts = [str(s.count) if s.count >= MIN_LABELLED_SHARE * s.total else "" for s in shares]
        axes.bar_label(drawn, counts, label_type="center")
        lefts = [left + width for left, width in zip(lefts, widths, strict=True)]
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _curve(axes: Axes, report: Figures) -> None:
    accepted = _rates([point.accepted for point in report.curve])
    recognised = _rates([point.recognised for point in report.curve])
    axes.step(accepted, recognised, where="post", color=COLOURS["final"], label="by threshold")
    for stage, verdicts in report.verdicts.items():
        at = _rates([verdicts.strangers["accepted"], verdicts.returns["recognised"]])
        axes.plot(*at, "o", color=COLOURS[stage], label=f"{stage} verdicts", clip_on=False)
    axes.axvline(STRANGERS_ACCEPTED, color=COLOURS["unsure"], linestyle=":")
    axes.set(xlabel="strangers accepted", xlim=(-0.01, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _percent(axes, "returns recognised")


def _horizons(axes: Axes, report: Figures) -> None:
    for stage, tracking in report.tracking.items():
        names, values = zip(*tracking.idf1_by_horizon.items(), strict=True)
        axes.plot(names, values, MARKED[stage], color=COLOURS[stage], label=f"{stage} ids")
    axes.set_xlabel("time that an id must hold")
    _percent(axes, "IDF1")


def _filling(axes: Axes, report: Figures) -> None:
    for stage, verdicts in report.verdicts.items():
        bands = verdicts.by_memory_size
        for outcome in next(iter(bands.values())):
            rates = _rates([shares[outcome] for shares in bands.values()])
            label = f"{outcome}, {stage}"
            axes.plot(list(bands), rates, MARKED[stage], color=COLOURS[outcome], label=label)
    axes.set_xlabel("individuals seen so far")
    _percent(axes, "of returns, of strangers")


def _delays(axes: Axes, report: Figures) -> None:
    for stage in report.verdicts:
        if delays := [d for a in report.arrivals if (d := a.answers[stage].delay) is not None]:
            axes.ecdf(delays, color=COLOURS[stage], linestyle=LINES[stage], label=stage)
    axes.axvline(PROMPT_SECONDS, color=COLOURS["unsure"], linestyle=":")
    axes.set_xlabel("seconds from the first box")
    axes.set_xlim(left=0)
    _percent(axes, "arrivals decided")


def _percent(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _rates(shares: Sequence[Share]) -> list[float]:
    return [float("nan") if share.rate is None else share.rate for share in shares]
