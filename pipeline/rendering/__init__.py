"""Drawing a memory's results on a copy of a video."""

from resight.pipeline.rendering.video import check_render, render

__all__ = ["check_render", "render"]
