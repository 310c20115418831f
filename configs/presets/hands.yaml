# Palms and their keypoints.
extends: default
detector:
  weights: palm_detection_full.tflite
embedder:
  hand: query
