"""A user's corrections to identities, and reapplying them after a redo."""
