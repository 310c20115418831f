"""Putting sightings and whole objects to the verdict."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from resight.pipeline.reid.appearance import Looks
from resight.pipeline.reid.evidence import Match, in_context, weigh
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import Known, Sighting
from resight.pipeline.reid.verdicts import assign
from resight.pipeline.reid.writer import Ledger

PATIENCE = 1.2  # seconds that a sighting may wait for a match before it gets its own object
FLEETING = 0.4  # seconds; a shorter sighting that matches nothing is taken for a false box
PLAINLY = 0.45  # quality; so is one that ends within PATIENCE with no view this good
GROWTH = 1.2  # of an object's evidence, before it is compared as a whole again
DISPLACE = 0.1  # lead in claim that takes an object from a sighting which overlaps the claimant
OPTIONS = 6  # objects that a verdict chooses from, and keeps as its evidence


class Judge:
    def __init__(self, gallery: Gallery, ledger: Ledger, in_view: Mapping[int, Sighting]) -> None:
        self._gallery = gallery
        self._ledger = ledger
        self._in_view = in_view

    def decide(self, together: Iterable[Sighting]) -> None:
        """Assign sightings that are in view together."""
        by_space: dict[str, dict[Sighting, Looks]] = defaultdict(dict)
        for sighting in together:
            # One that others have joined since it founded their object is left to `join`.
            if sighting.looks and (sighting.alone or not sighting.founds):
                by_space[sighting.looks.space][sighting] = sighting.looks
        for space, group in by_space.items():
            self._assign(space, group, DISPLACE)
            for rival in [rival for sighting in group for rival in sighting.rivals()]:
                if rival.looks and rival.rivals():
                    self._assign(rival.looks.space, {rival: rival.looks}, lead=math.inf)

    def join(self, known: Known, growth: float = GROWTH) -> None:
        """See whether an object that this video brought is an earlier one after all."""
        pieces = known.sightings
        if not known.born_in or not known.whole or known.weight < growth * known.joined_at:
            return
        known.joined_at = known.weight
        space = next(piece.looks.space for piece in reversed(pieces) if piece.looks)
        looks = known.looks(space)
        assert looks
        candidates = self._candidates(space, pieces, [looks])
        matches = weigh(pieces[0], looks, candidates, self._bystanders(pieces[0], candidates))
        # Only the later of two objects asks, since only it can see all that it might be.
        earlier = (match for match in matches if match.known.before(pieces[0]))
        free = (m for m in earlier if not any(m.known.beside(piece) for piece in pieces))
        [verdict] = assign([list(islice(free, OPTIONS))], [None])
        self._ledger.revise(known, verdict)

    def look_back(self, sighting: Sighting) -> None:
        """A thing is often too cut off to know as it enters. What it goes on to be may tell."""
        before = sighting.follows
        if before and before.owner and before.owner.provisional and before.alone:
            self.decide([before])

    def _assign(self, space: str, group: Mapping[Sighting, Looks], lead: float) -> None:
        candidates = self._candidates(space, group, list(group.values()))
        options = []
        for sighting, looks in group.items():
            matches = weigh(sighting, looks, candidates, self._bystanders(sighting, candidates))
            matches += _unlike_matches(sighting, space, group)
            free = (
                match
                for match in sorted(matches, key=lambda match: -match.score)
                if all(
                    rival in group or rival.yields_to(match.claim - lead)
                    for rival in match.known.beside(sighting)
                )
            )
            options.append(list(islice(free, OPTIONS)))
        verdicts = assign(options, [sighting.owner for sighting in group])
        for sighting, verdict in zip(group, verdicts, strict=True):
            if verdict.match or sighting.owner or is_due(sighting):
                self._ledger.place(sighting, verdict)

    def _candidates(
        self, space: str, without: Collection[Sighting], queries: Sequence[Looks]
    ) -> dict[Known, Looks]:
        found = self._gallery.candidates(queries)
        return {known: looks for known in found if (looks := known.looks(space, without))}

    def _bystanders(self, sighting: Sighting, candidates: Collection[Known]) -> list[Looks]:
        return [
            other.looks
            for other in self._in_view.values()
            if other is not sighting and other.owner not in candidates and other.overlaps(sighting)
            if other.looks and sighting.looks and other.looks.space == sighting.looks.space
        ]


def is_due(sighting: Sighting) -> bool:
    """Has it shown enough to be an object of its own?"""
    if not sighting.looks:
        return False
    if sighting.looks.best < PLAINLY:
        return sighting.duration >= PATIENCE
    # A scrap cut from another track is far more often a stray box than a thing of its own.
    passing = not sighting.live and not sighting.follows
    return sighting.waited + sighting.duration >= (FLEETING if passing else PATIENCE)


def _unlike_matches(sighting: Sighting, space: str, group: Collection[Sighting]) -> list[Match]:
    """When a label changes embedders, looks cannot compare, and continuity has to do."""
    known = sighting.follows and sighting.follows.owner
    return [in_context(sighting, known)] if known and not known.looks(space, group) else []
