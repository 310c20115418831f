"""Putting sightings and objects to the verdict."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from resight.pipeline.identity.evidence import Match, weigh
from resight.pipeline.identity.gallery import Gallery
from resight.pipeline.identity.known import Known, Sighting
from resight.pipeline.identity.ledger import Ledger
from resight.pipeline.identity.looks import Looks
from resight.pipeline.identity.verdicts import assign

PATIENCE = 1.2  # seconds that a sighting may wait for a match before it gets its own object
FLEETING = 0.3  # seconds; a shorter sighting that matches nothing is taken for a false box
DISPLACE = 0.05
FAINT = 0.3
BRIEF = 2.0


class Judge:
    def __init__(self, gallery: Gallery, ledger: Ledger) -> None:
        self._gallery = gallery
        self._ledger = ledger

    def decide(self, together, in_view):
        self._decide(
            [s for s in together if not (s.founds and len(s.owner.sightings) > 1)], in_view
        )

    def _decide(
        self, together: Sequence[Sighting], in_view: Collection[Sighting], lead=None
    ) -> None:
        """Assign sightings that are in view together, displacing weaker claims by others."""
        lead = DISPLACE if lead is None else lead
        by_space: dict[str, list[Sighting]] = defaultdict(list)
        for sighting in together:
            if sighting.looks:
                by_space[sighting.looks.space].append(sighting)
        for space, group in by_space.items():
            candidates = self._candidates(space, group, [s.looks for s in group])
            options = [
                [
                    match
                    for match in self._weigh(s, s.looks, candidates, in_view)
                    if all(
                        rival in group or (not rival.founds and rival.hold + lead < match.score)
                        for rival in match.known.beside(s)
                    )
                ]
                for s in group
            ]
            verdicts = assign(options, [s.owner for s in group])
            for sighting, verdict in zip(group, verdicts, strict=True):
                if verdict.match or sighting.owner or is_due(sighting):
                    self._ledger.place(sighting, verdict)
            for displaced in [rival for s in group if s.owner for rival in s.owner.beside(s)]:
                if displaced.owner.beside(displaced):
                    self._decide([displaced], in_view, math.inf)

    def join(self, known: Known, in_view: Collection[Sighting]) -> None:
        """See whether an object that this video brought is another one after all."""
        pieces = known.sightings
        if known.born_in is None or not known.whole:
            return
        space = next(piece.looks.space for piece in reversed(pieces) if piece.looks)
        looks = known.looks(space)
        candidates = self._candidates(space, pieces, [looks])
        free = [
            match
            for match in self._weigh(pieces[0], looks, candidates, in_view)
            if all(
                _yielding(piece, rival) for piece in pieces for rival in match.known.beside(piece)
            )
        ]
        [verdict] = assign([free], [None])
        pairs = (
            [(p, r) for p in pieces for r in verdict.match.known.beside(p)] if verdict.match else []
        )
        losers = [_yielding(*pair) for pair in pairs]
        self._ledger.revise(known, verdict)
        for loser in losers:
            if loser.owner.beside(loser):
                self._decide([loser], in_view, math.inf)

    def _candidates(self, space, sightings, queries) -> dict[Known, Looks]:
        found = self._gallery.candidates(queries)
        return {known: looks for known in found if (looks := known.looks(space, without=sightings))}

    def _weigh(self, first, looks, candidates, in_view) -> list[Match]:
        bystanders = [
            other.looks
            for other in in_view
            if other.looks
            and other.looks.space == looks.space
            and other is not first
            and other.owner not in candidates
            and other.overlaps(first)
        ]
        return weigh(first, looks, candidates, bystanders)


def _yielding(a, b):
    weak = [s for s in (a, b) if not s.firm or s.looks.weight < FAINT]
    return (
        min(weak, key=lambda s: s.duration)
        if weak and min(s.duration for s in weak) < BRIEF
        else None
    )


def is_due(sighting: Sighting) -> bool:
    return sighting.duration >= (PATIENCE if sighting.live else FLEETING)
