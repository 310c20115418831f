# Every class that DETR knows, each with the embedder that suits it.
detector:
  weights: facebook/detr-resnet-50
embedder: auto
