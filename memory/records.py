"""What the memory answers with. `formats.to_json` turns any of these into JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

VERDICTS = ("new", "seen_before", "unsure")
EVENTS = (*VERDICTS, "revised", "left", "state", "relation")
STATES = ("still", "moving", "held", "in_zone")
RELATIONS = ("touches", "holds", "on", "inside", "near")


@dataclass(frozen=True)
class Moment:
    video: int
    frame: int  # from 1
    time: float  # seconds from the video's start
    clock: datetime | None  # UTC; None in an undated video


@dataclass(frozen=True)
class Video:
    id: int
    name: str
    path: str | None
    camera: str | None
    width: int
    height: int
    frames: int
    duration: float  # seconds
    start: datetime | None
    finished: bool
    objects: int


@dataclass(frozen=True)
class Identity:
    """Enough to tell a person which object is meant."""

    id: int
    label: str
    name: str | None
    provisional: bool  # it may yet turn out to be one seen before


@dataclass(frozen=True)
class Object(Identity):
    visits: int
    time_in_view: float  # seconds, summed over its visits
    first_seen: Moment
    last_seen: Moment


@dataclass(frozen=True)
class Candidate(Identity):
    score: float


@dataclass(frozen=True)
class Evidence:
    verdict: str
    reason: str | None  # looks, continuity, place or correction; None if nothing matched
    score: float | None  # of the match, or of the best candidate that fell short
    threshold: float | None
    candidates: tuple[Candidate, ...]  # the other objects that it might be, runner-up first


@dataclass(frozen=True)
class Unsure(Object):
    """A provisional object, waiting for more evidence or for a person."""

    evidence: Evidence


@dataclass(frozen=True)
class Event(Moment):
    id: int
    type: str
    object_id: int  # after any merges
    announced_object_id: int
    label: str
    name: str | None
    sighting_id: int
    camera: str | None
    detail: dict[str, Any]


@dataclass(frozen=True)
class Box:
    """In pixels of the upright frame."""

    object_id: int
    sighting_id: int
    frame: int
    time: float
    left: float
    top: float
    right: float
    bottom: float
    score: float
    carried: bool  # predicted between detections
    keypoints: list[list[float]] | None  # of x and y


@dataclass(frozen=True)
class View:
    id: int
    frame: int
    time: float
    quality: float


@dataclass(frozen=True)
class Interval:
    kind: str = field(kw_only=True)
    start: Moment
    end: Moment

    @property
    def seconds(self) -> float:
        return self.end.time - self.start.time


@dataclass(frozen=True)
class Sighting(Interval):
    kind: str = field(default="sighting", kw_only=True)
    id: int
    object_id: int
    label: str
    evidence: Evidence
    views: tuple[View, ...]  # best first


@dataclass(frozen=True)
class Visit(Interval):
    kind: str = field(default="visit", kw_only=True)
    absent_seconds: float | None  # since the visit before; None if no clock links the two
    evidence: Evidence  # for its first sighting
    sighting_ids: tuple[int, ...]


@dataclass(frozen=True)
class State(Interval):
    kind: str = field(default="state", kw_only=True)
    state: str
    zone: str | None


@dataclass(frozen=True)
class Link:
    """Reads as "`subject` `relation` `target`": hand 4 holds cup 2."""

    subject: Identity
    relation: str
    target: Identity


@dataclass(frozen=True)
class Relation(Link, Interval):
    kind: str = field(default="relation", kw_only=True)


@dataclass(frozen=True)
class Whereabouts(Identity):
    """What was known of an object at some moment: how it stood when last seen by then."""

    kind: str = field(default="whereabouts", kw_only=True)
    in_view: bool
    last_seen: Moment
    box: Box
    zones: tuple[str, ...]
    states: tuple[str, ...]
    relations: tuple[Link, ...]
    last_touch: Relation | None  # the latest touching or holding of it, however long before


@dataclass(frozen=True)
class History:
    object: Object
    timeline: tuple[Visit | State | Relation, ...]  # each visit, then what happened during it
    earlier_visits: int  # left out by a limit
    whereabouts: Whereabouts


@dataclass(frozen=True)
class Forgotten:
    """How many of each are gone."""

    objects: int
    sightings: int
    videos: int


@dataclass(frozen=True)
class Overview:
    labels: dict[str, int]  # the number of objects with each
    unsure: int  # of those objects
    zones: list[str]
    relations: list[str]
    videos: dict[int, str]  # names, by id
