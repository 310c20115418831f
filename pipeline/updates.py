"""What perception tells the memory's writer: small, ordered and serialisable."""

from dataclasses import dataclass

from resight.models.interface import Floats


@dataclass(frozen=True, slots=True)
class TrackBox:
    frame: int
    time: float
    edges: Floats  # left, top, right, bottom
    score: float
    carried: bool = False  # filled in, not detected
    keypoints: Floats | None = None

    def carried_to(self, later: TrackBox, frame: int, time: float) -> TrackBox:
        """The box at a moment between this one and a later one."""
        share = (time - self.time) / (later.time - self.time)
        edges = self.edges + (later.edges - self.edges) * share
        return TrackBox(frame, time, edges, min(self.score, later.score), carried=True)


@dataclass(frozen=True, slots=True)
class TrackView:
    frame: int
    time: float
    quality: float  # 0 to 1
    crop: bytes  # JPEG
    space: str
    vector: Floats
    query_space: str | None = None
    query: Floats | None = None


@dataclass(frozen=True, slots=True)
class TrackStarted:
    track: int
    box: TrackBox
    label: str
    follows: int | None = None  # the track that ended in doubt where this one starts


@dataclass(frozen=True, slots=True)
class TrackExtended:
    track: int
    box: TrackBox
    label: str


@dataclass(frozen=True, slots=True)
class ViewGained:
    track: int
    view: TrackView


@dataclass(frozen=True, slots=True)
class TrackEnded:
    track: int
    last: TrackBox  # any later boxes of the track are taken back


Update = TrackStarted | TrackExtended | ViewGained | TrackEnded


@dataclass(frozen=True, slots=True)
class Step:
    """All that one frame brought."""

    frame: int
    time: float
    updates: list[Update]
    warp: Floats | None = None  # (2, 3), from the previous frame's pixels, if the camera moved
    cut: bool = False
