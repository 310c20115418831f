"""The lasting memory: one SQLite file, and the questions it answers."""

from resight.memory.api import Memory
from resight.memory.queries.formats import to_json

__all__ = ["Memory", "to_json"]
