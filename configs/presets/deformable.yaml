# The default, with Deformable DETR as the detector.
extends: default
detector:
  weights: SenseTime/deformable-detr
