"""Sightings and objects as a run holds them while it decides."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from resight.memory.store.visits import ends_visit
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.sources.frame import FrameTime
from resight.pipeline.tracking.scene import Place
from resight.pipeline.updates import TrackBox, TrackView

CLEAR_VIEW_QUALITY = 0.8  # quality of a view, which a second box on one thing does not reach
MAX_SIGHTINGS = 64  # of one object, the latest; older ones stay in the memory alone


@dataclass(eq=False, slots=True)
class GallerySighting:
    video_id: int
    label: str
    first: Place
    last: Place
    id: int = 0  # 0 until its first verdict
    owner: GalleryIdentity | None = None
    hold: float = 0  # the claim that it has its owner by
    reason: str | None = None  # as in `Match`
    waited: float = 0  # seconds that its thing was tracked before it, without getting a verdict
    live: bool = False
    elsewhere: bool = False  # in a video that is not running, which counts as earlier
    epoch: float = 0  # its video's start on the clock, which orders those of several cameras
    appearance: Appearance | None = None
    follows: GallerySighting | None = None  # the one that ended in doubt where this one starts
    followed_by: GallerySighting | None = None
    lead_in: list[FrameTime] = field(default_factory=list)  # the frames just before
    unwritten: list[TrackBox | TrackView] = field(default_factory=list)

    @property
    def duration(self) -> float:
        return self.last.time - self.first.time

    @property
    def founds(self) -> bool:
        """Is it the first sighting of an object that this video brought?"""
        return bool(self.owner and self.owner.born_in and self.owner.sightings[0] is self)

    @property
    def alone(self) -> bool:
        return bool(self.owner and len(self.owner.sightings) == 1)

    @property
    def certain(self) -> bool:
        """Was it seen clearly, and given to its owner for more than following on?"""
        clear = self.appearance is not None and self.appearance.best >= CLEAR_VIEW_QUALITY
        return clear and self.reason != "continuity"

    def rivals(self) -> list[GallerySighting]:
        """The sightings that this one is displacing from its owner."""
        return self.owner.beside(self) if self.owner else []

    def yields_to(self, score: float) -> bool:
        return not self.founds and self.hold < score

    def overlaps(self, other: GallerySighting) -> bool:
        """Were both in view at once? Two live ones count, since both may go on."""
        return self.video_id == other.video_id and (
            (self.live and other.live)
            or (self.first.time <= other.last.time and other.first.time <= self.last.time)
        )

    def opens_visit(self, previous: GallerySighting | None) -> bool:
        return (
            previous is None
            or previous.video_id != self.video_id
            or ends_visit(self.first.time - previous.last.time)
        )


@dataclass(eq=False)
class GalleryIdentity:
    """An object."""

    id: int
    provisional: bool
    born_in: int | None  # the video being run, if that brought it
    sightings: list[GallerySighting] = field(default_factory=list)  # oldest first
    joined_at: float = 0  # its weight when it was last compared, as a whole, with the others
    returned: bool = False
    whole: bool = True  # none of its sightings has been let go
    successor: GalleryIdentity | None = None  # once merged
    _appearances: dict[str, Appearance | None] = field(default_factory=dict)
    _certain: dict[int, list[GallerySighting]] | None = None

    @property
    def verdict(self) -> str:
        """Of its latest visit."""
        return "seen_before" if self.returned else "unsure" if self.provisional else "new"

    @property
    def weight(self) -> float:
        return sum(sighting.appearance.weight for sighting in self.sightings if sighting.appearance)

    @property
    def certain(self) -> dict[int, list[GallerySighting]]:
        """By video, latest first."""
        if self._certain is None:
            self._certain = {}
            for own in reversed(self.sightings):
                if own.certain:
                    self._certain.setdefault(own.video_id, []).append(own)
        return self._certain

    def appearance(
        self, space: str, without: Collection[GallerySighting] = ()
    ) -> Appearance | None:
        if any(sighting.owner is self for sighting in without):
            return appearance_of((s for s in self.sightings if s not in without), space)
        if space not in self._appearances:
            self._appearances[space] = appearance_of(self.sightings, space)
        return self._appearances[space]

    def before(self, sighting: GallerySighting) -> GallerySighting | None:
        """Its last sighting before that one: in the same video, or failing that in any."""
        other = None
        for own in reversed(self.sightings):
            if own.elsewhere:
                return other or own
            if own.video_id == sighting.video_id:
                if own.last.time < sighting.first.time:
                    return own
            elif not other and _order(own) < _order(sighting):
                other = own
        return other

    def last_in(self, video_id: int) -> GallerySighting | None:
        for own in reversed(self.sightings):
            if own.video_id == video_id:
                return own
        return None

    def beside(self, sighting: GallerySighting) -> list[GallerySighting]:
        """Its sightings that were in view together with that one."""
        video_id, start = sighting.video_id, sighting.first.time
        here = [own for own in self.sightings if own.video_id == video_id]
        late = [own for own in here if own.live or own.last.time >= start]  # spares most calls
        return [own for own in late if own is not sighting and own.overlaps(sighting)]

    def seen_with(self, other: GalleryIdentity) -> bool:
        """Were the two ever clearly in view together, which proves them different?"""
        ours, theirs = self.certain, other.certain
        shared = ours.keys() & theirs.keys()
        return any(a.overlaps(b) for n in shared for a in ours[n] for b in theirs[n])

    def take(self, sightings: Iterable[GallerySighting]) -> None:
        for sighting in sightings:
            sighting.owner = self
            self.sightings.append(sighting)
        self.sightings.sort(key=_order)
        self.changed()

    def release(self, sighting: GallerySighting) -> None:
        self.sightings.remove(sighting)
        self.changed()

    def doubt(self) -> None:
        """The grounds of one of its sightings have changed."""
        self._certain = None

    def changed(self) -> None:
        self._appearances.clear()
        self.doubt()
        self.returned = (self.returned and not self.whole) or any(
            after.opens_visit(before) for before, after in pairwise(self.sightings)
        )
        if len(self.sightings) > MAX_SIGHTINGS:
            # A camera's latest stays however busy the others are, as it may still be in view.
            latest = {own.video_id: own for own in self.sightings if not own.elsewhere}.values()
            old = self.sightings[:-MAX_SIGHTINGS]
            self.sightings[:-MAX_SIGHTINGS] = [own for own in old if own in latest]
            self.whole = False


def _order(sighting: GallerySighting) -> tuple[bool, float, float]:
    if sighting.elsewhere:
        return False, sighting.video_id, sighting.first.time
    return True, sighting.epoch + sighting.first.time, sighting.first.time


def appearance_of(sightings: Iterable[GallerySighting], space: str) -> Appearance | None:
    parts = [s.appearance for s in sightings if s.appearance and s.appearance.space == space]
    return Appearance.pooled(parts) if parts else None
