"""Cameras that do not wait: streams, webcams and pipes, several at once into one memory."""

from resight.pipeline.runners.live.address import is_camera
from resight.pipeline.runners.live.camera import Camera
from resight.pipeline.runners.live.live import Live

__all__ = ["Camera", "Live", "is_camera"]
