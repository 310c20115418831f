"""What a training came to, and whether the result is fit to use."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resight.memory.store.times import format_seconds
from resight.training.agreement import Agreement
from resight.training.recognition import MIN_RECOGNISED, STRANGERS_ACCEPTED, Check, Recognition

MIN_F1 = 0.85  # F1 against the held-out labels, under which tracks break up


@dataclass(frozen=True)
class TrainingReport:
    output: Path
    steps: int
    seconds: float
    pictures: int  # held out
    agreement: Agreement  # on them, of the detector as a run loads it
    precision: str  # of its arithmetic there
    rate: float  # frames a second
    teacher_rate: float | None  # None if no detector made the labels, or it is not here
    checks: dict[str, Check]  # by class, if there is an identity head

    @property
    def faults(self) -> list[str]:
        faults = []
        if self.agreement.f1 < MIN_F1:
            faults.append(
                f"its F1 of {self.agreement.f1:.1%} is under {MIN_F1:.0%}; "
                "train for more steps, on more labels or at a larger size"
            )
        if self.teacher_rate and self.rate <= self.teacher_rate:
            faults.append("it is no faster than its teacher; keep that, or train at a smaller size")
        return faults

    @property
    def fit(self) -> bool:
        return not self.faults

    def lines(self) -> Iterator[str]:
        boxes, whose = self.agreement, "the teacher's" if self.teacher_rate else "the labelled"
        yield f"Saved in {self.output}, after {self.steps} steps in {format_seconds(self.seconds)}."
        yield (
            f"Boxes: in {self.pictures} held-out pictures it finds {boxes.recall:.1%} of {whose}, "
            f"and {boxes.precision:.1%} of its own are among them (F1 {boxes.f1:.1%}, "
            f"AP50 {boxes.ap:.1%})."
        )
        speed = f"Speed: {self.rate:.1f} frames/s in {self.precision}"
        if teacher := self.teacher_rate:
            speed += f", {self.rate / teacher:.1f} times the teacher's {teacher:.1f}"
        yield f"{speed}."
        for label, check in self.checks.items():
            yield from _identity(label, check)
        yield from (f"NOT FIT TO USE: {fault}." for fault in self.faults)
        if self.fit:
            yield f"Fit to use: resight run VIDEO --set detector.weights={self.output}"


def _identity(label: str, check: Check) -> Iterator[str]:
    if not check.withheld.conclusive:
        yield f"Identity of {label}: too few individuals stay long enough to check; crops decide."
        return
    yield f"Identity of {label}, rank-1 / recognised at {STRANGERS_ACCEPTED:.0%} of strangers:"
    yield f"  queries, {_rates(check.taught, 'taught')}"
    yield f"  queries, {_rates(check.withheld, 'withheld')}"
    yield f"  crops, {_rates(check.by_crops, 'withheld')}"
    if check.withheld.passed:
        yield "  Passed: `embedder: auto` uses the queries, and no crop network runs."
    else:
        yield (
            f"  Under {MIN_RECOGNISED:.0%} of the withheld are recognised, "
            "so `embedder: auto` uses crops."
        )


def _rates(result: Recognition, kind: str) -> str:
    return (
        f"{result.individuals} {kind}: {result.rank_1:.0%} / {result.recognised:.0%} "
        f"of {result.pieces} pieces of track"
    )
