"""Resuming: a run's saved state, and what the memory already holds of a file."""
