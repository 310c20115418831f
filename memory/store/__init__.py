"""The SQLite file: its schema, its connections, and how its rows are ordered in time.

Other layers hold a `Connection` only to pass it to the functions of `memory`, which write all SQL.
"""

from sqlalchemy import Connection

__all__ = ["Connection"]
