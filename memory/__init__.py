"""The lasting memory: one SQLite file, and the questions it answers."""
