"""The ways in which frames reach a session: from a file, a feed, cameras or a Ray cluster."""
