"""From frames to detections: which detectors run, and on which frames."""
