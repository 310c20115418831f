"""Cameras that do not wait: streams, webcams and pipes, several at once into one memory."""

from resight.pipeline.live.address import is_camera
from resight.pipeline.live.camera import Camera
from resight.pipeline.live.live import Live

__all__ = ["Camera", "Live", "is_camera"]
