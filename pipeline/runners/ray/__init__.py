"""Perception on a Ray cluster, for the session in this process."""
