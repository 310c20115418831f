"""The web viewer: static pages over a JSON API, for this machine alone."""

from resight.app.viewer.server import Viewer, create_app

__all__ = ["Viewer", "create_app"]
