"""An arrival and what became of it: the unit of every measure over time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from resight.evaluation.clips import Stage

Outcome = Literal["recognised", "missed", "mistaken", "unsure", "accepted", "rejected"]
OF_RETURNS: tuple[Outcome, ...] = ("recognised", "missed", "mistaken", "unsure")
OF_STRANGERS: tuple[Outcome, ...] = ("accepted", "unsure", "rejected")

Picture = Callable[[], bytes | None]  # makes a JPEG


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    object_id: int | None = None  # None: it never had a box
    delay: float | None = None  # seconds from its first box until it had this id


class Offer(NamedTuple):
    """The known object that an arrival was, or came closest to being, taken for."""

    score: float
    right: bool


@dataclass(frozen=True)
class Arrival:
    """One visit of a true individual: a return, or the first sight of a stranger."""

    video: str
    time: float
    individual: str
    returning: bool
    absence: float | None  # seconds; None for a stranger, or a return from another video
    known: int  # individuals that had arrived before
    answers: Mapping[Stage, Answer]
    offer: Offer | None = None
    pictures: Mapping[str, Picture] = field(default_factory=dict, repr=False, compare=False)


def outcome_of(returning: bool, right: bool | None, unsure: bool) -> Outcome:
    """`right` says whether the known object given was its own, and is None for a new object."""
    if right is None:
        return "unsure" if unsure else "missed" if returning else "rejected"
    return "recognised" if right else "mistaken" if returning else "accepted"


def captioned(
    arrived: Picture | None, before: Picture | None, taken_for: Picture | None
) -> dict[str, Picture]:
    pictures = {"arrived": arrived, "itself, earlier": before, "taken for": taken_for}
    return {caption: picture for caption, picture in pictures.items() if picture}
