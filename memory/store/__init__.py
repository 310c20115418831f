"""The SQLite file: its schema, its connections, and how its rows are ordered in time."""
