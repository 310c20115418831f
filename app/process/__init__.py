"""Signals and standard streams, so that a command stops cleanly."""
