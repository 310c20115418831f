"""States and relations, inferred from boxes. `docs/relations.md` gives the rules."""

from resight.pipeline.relations.relations import Relations, RelationsState
from resight.pipeline.relations.rules import Rules

__all__ = ["Relations", "RelationsState", "Rules"]
