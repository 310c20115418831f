"""The rule that joins an object's sightings in one video into visits."""

from typing import Any

VISIT_GAP_SECONDS = 3.0


def ends_visit(absence: Any) -> Any:
    """Whether an absence of these seconds ends a visit. It takes arrays and SQL expressions too."""
    return absence > VISIT_GAP_SECONDS
