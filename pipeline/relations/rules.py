"""What a run looks for besides the built-in states and relations: zones, and a caller's rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from resight.common.errors import ResightError
from resight.configs.schema import Polygon
from resight.memory.queries.lookup import fold
from resight.pipeline.relations.intervals import DEBOUNCE, Debounce, Fact
from resight.pipeline.relations.things import Thing
from resight.pipeline.tracking.scene import REVISION_SECONDS

MAX_RELEASE_SECONDS = REVISION_SECONDS / 2  # an end is dated back, so its row must still be open


@dataclass(frozen=True, slots=True)
class VisibleThing:
    """A thing in view, as a rule sees it."""

    label: str  # in lower case
    box: tuple[float, float, float, float]  # left, top, right, bottom, in pixels
    state: str | None  # `still` or `moving`; None for a hand, and until that is known


@dataclass(frozen=True)
class RelationRule:
    """A relation of the caller's own, which reads as "subject `name` target".

    `holds(subject, target)` is asked about every ordered pair in view, a few times a second.
    """

    name: str
    holds: Callable[[VisibleThing, VisibleThing], object]
    onset: float = 0.5  # seconds that it must hold before it counts
    release: float = 0.7  # seconds that it must fail before it is over


class Rules:
    def __init__(self, zones: Mapping[str, Polygon] = {}, own: Sequence[RelationRule] = ()) -> None:
        self.zones = {name: np.array(corners, np.float32) for name, corners in zones.items()}
        self.debounce = DEBOUNCE | {rule.name: Debounce(rule.onset, rule.release) for rule in own}
        self._own = own

    def own_facts(self, in_view: Sequence[Thing]) -> Iterator[Fact]:
        if not self._own:
            return
        seen = [
            (thing, VisibleThing(thing.label, (*thing.box.edges.tolist(),), thing.trajectory.state))
            for thing in in_view
        ]
        for (thing, subject), (other, target) in permutations(seen, 2):
            yield from (Fact(thing, r.name, other) for r in self._own if r.holds(subject, target))


def check_rules(rules: Sequence[RelationRule]) -> None:
    taken = {fold(word) for word in DEBOUNCE}
    for rule in rules:
        if not isinstance(rule, RelationRule) or not callable(rule.holds):
            raise ResightError("give each relation as RelationRule(name, function)")
        if not isinstance(rule.name, str) or not fold(rule.name) or fold(rule.name) in taken:
            raise ResightError(f"a relation cannot be called {rule.name!r}; give it its own name")
        if not (rule.onset >= 0 and 0 <= rule.release <= MAX_RELEASE_SECONDS):
            raise ResightError(
                f"{rule.name} needs an onset from 0 s, and a release of 0 to "
                f"{MAX_RELEASE_SECONDS:g} s"
            )
        taken.add(fold(rule.name))
