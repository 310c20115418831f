"""Linking detections from frame to frame."""

from resight.pipeline.tracking.camera import CameraMotion, CameraStep
from resight.pipeline.tracking.candidates import MIN_SCORE
from resight.pipeline.tracking.tracker import Tracker, TrackLink

__all__ = ["MIN_SCORE", "CameraMotion", "CameraStep", "TrackLink", "Tracker"]
