# Things and the hands that move them.
extends: default
detector:
  - weights: facebook/detr-resnet-50
  - weights: palm_detection_full.tflite
embedder:
  hand: query
