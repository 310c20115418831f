"""Putting sightings and whole objects to the verdict."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.evidence import Match, in_context, weigh
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GalleryIdentity, GallerySighting
from resight.pipeline.reid.verdicts import assign
from resight.pipeline.reid.writer import IdentityWriter

MAX_WAIT_SECONDS = 1.2  # that a sighting may wait for a match before it gets its own object
MIN_SIGHTING_SECONDS = 0.4  # a shorter sighting that matches nothing is taken for a false box
# Quality; so is one that ends within MAX_WAIT_SECONDS with no view this good.
MIN_VIEW_QUALITY = 0.45
REMATCH_GROWTH = 1.2  # of an object's evidence, before it is compared as a whole again
# Lead in claim that takes an object from a sighting which overlaps the claimant.
DISPLACING_MARGIN = 0.1
MAX_CANDIDATES = 6  # objects that a verdict chooses from, and keeps as its evidence


class Matcher:
    def __init__(
        self, gallery: Gallery, identities: IdentityWriter, in_view: Mapping[int, GallerySighting]
    ) -> None:
        self._gallery = gallery
        self._identities = identities
        self._in_view = in_view

    def decide(self, together: Iterable[GallerySighting]) -> None:
        """Assign sightings that are in view together."""
        by_space: dict[str, dict[GallerySighting, Appearance]] = defaultdict(dict)
        founders = []
        for sighting in together:
            if sighting.founds and not sighting.alone:
                founders.append(sighting)  # others have joined its object, so it is left to `join`
            elif sighting.appearance:
                by_space[sighting.appearance.space][sighting] = sighting.appearance
        for space, group in by_space.items():
            self._assign(space, group, DISPLACING_MARGIN)
            self._displace_rivals(group)
        self._displace_rivals(founders)

    def join(self, identity: GalleryIdentity, growth: float = REMATCH_GROWTH) -> None:
        """See whether an object that this video brought is an earlier one after all."""
        sightings = identity.sightings
        if (
            not identity.born_in
            or not identity.whole
            or identity.weight < growth * identity.joined_at
        ):
            return
        identity.joined_at = identity.weight
        space = next(
            sighting.appearance.space for sighting in reversed(sightings) if sighting.appearance
        )
        appearance = identity.appearance(space)
        assert appearance
        candidates = self._candidates(space, sightings, [appearance])
        matches = weigh(
            sightings[0], appearance, candidates, self._bystanders(sightings[0], candidates)
        )
        # Only the later of two objects asks, since only it can see all that it might be.
        earlier = (match for match in matches if match.identity.before(sightings[0]))
        free = (
            m for m in earlier if not any(m.identity.beside(sighting) for sighting in sightings)
        )
        [verdict] = assign([list(islice(free, MAX_CANDIDATES))], [None])
        self._identities.revise(identity, verdict)

    def look_back(self, sighting: GallerySighting) -> None:
        """A thing is often too cut off to know as it enters. What it goes on to be may tell."""
        before = sighting.follows
        if before and before.owner and before.owner.provisional and before.alone:
            self.decide([before])

    def _assign(self, space: str, group: Mapping[GallerySighting, Appearance], lead: float) -> None:
        candidates = self._candidates(space, group, list(group.values()))
        options = []
        for sighting, appearance in group.items():
            matches = weigh(
                sighting, appearance, candidates, self._bystanders(sighting, candidates)
            )
            matches += _unlike_matches(sighting, space, group)
            free = (
                match
                for match in sorted(matches, key=lambda match: -match.score)
                if all(
                    rival in group or rival.yields_to(match.claim - lead)
                    for rival in match.identity.beside(sighting)
                )
            )
            options.append(list(islice(free, MAX_CANDIDATES)))
        verdicts = assign(options, [sighting.owner for sighting in group])
        for sighting, verdict in zip(group, verdicts, strict=True):
            if verdict.match or sighting.owner or is_due(sighting):
                self._identities.place(sighting, verdict)

    def _displace_rivals(self, sightings: Iterable[GallerySighting]) -> None:
        """Find other objects for the sightings that share one with these, at the same time."""
        for rival in [rival for sighting in sightings for rival in sighting.rivals()]:
            if rival.appearance and rival.rivals():
                self._assign(rival.appearance.space, {rival: rival.appearance}, lead=math.inf)

    def _candidates(
        self, space: str, without: Collection[GallerySighting], queries: Sequence[Appearance]
    ) -> dict[GalleryIdentity, Appearance]:
        found = self._gallery.candidates(queries)
        return {
            identity: appearance
            for identity in found
            if (appearance := identity.appearance(space, without))
        }

    def _bystanders(
        self, sighting: GallerySighting, candidates: Collection[GalleryIdentity]
    ) -> list[Appearance]:
        return [
            other.appearance
            for other in self._in_view.values()
            if other is not sighting and other.owner not in candidates and other.overlaps(sighting)
            if other.appearance
            and sighting.appearance
            and other.appearance.space == sighting.appearance.space
        ]


def is_due(sighting: GallerySighting) -> bool:
    """Has it shown enough to be an object of its own?"""
    if not sighting.appearance:
        return False
    if sighting.appearance.best < MIN_VIEW_QUALITY:
        return sighting.duration >= MAX_WAIT_SECONDS
    # A scrap cut from another track is far more often a stray box than a thing of its own.
    passing = not sighting.live and not sighting.follows
    return sighting.waited + sighting.duration >= (
        MIN_SIGHTING_SECONDS if passing else MAX_WAIT_SECONDS
    )


def _unlike_matches(
    sighting: GallerySighting, space: str, group: Collection[GallerySighting]
) -> list[Match]:
    """When a label changes embedders, vectors cannot be compared, and continuity has to do."""
    identity = sighting.follows and sighting.follows.owner
    return (
        [in_context(sighting, identity)]
        if identity and not identity.appearance(space, group)
        else []
    )
