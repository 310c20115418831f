"""Forgetting, retention, re-embedding, integrity checks and backups."""
