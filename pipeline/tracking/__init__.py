"""Linking detections from frame to frame."""

from resight.pipeline.tracking.camera import CameraMotion, CameraStep
from resight.pipeline.tracking.tracker import Link, Tracker

__all__ = ["CameraMotion", "CameraStep", "Link", "Tracker"]
