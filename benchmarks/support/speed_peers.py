"""The pipelines that speed.py compares with. Each takes frames, and runs them all.

pip install transformers boxmot ultralytics      # in an environment that also sees resight
"""

import math
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.models.detector_speed import transformers_detr
from benchmarks.reid.identity import PEER_FLOOR
from benchmarks.support.peers import BoxMot
from resight.models.embedders import osnet
from resight.models.embedders.people import OsnetEmbedder, find_osnet
from resight.models.interface import Detections
from resight.models.runtime.processor import usable_cores  # also silences OpenVINO's statistics
from resight.pipeline.sources.frame import Frame
from resight.pipeline.tracklets.crops import cut_out

Contender = Callable[[Iterable[Frame]], None]

COCO_PERSON = 1
YOLO_SIZE = 640  # pixels on the longer side, its default
YOLO_STRIDE = 32


def detr_osnet_boxmot(fps: float) -> Contender:
    """transformers' DETR, OSNet in PyTorch on each sure box, and BoxMOT's BoT-SORT."""
    detect, embed = transformers_detr(), osnet.load(find_osnet())

    @torch.inference_mode()
    def run(frames: Iterable[Frame]) -> None:
        tracker = BoxMot("botsort", fps)
        for frame in frames:
            [found] = detect([frame.image])
            sure = (found["labels"] == COCO_PERSON) & (found["scores"] >= PEER_FLOOR)
            people = Detections.of(found["boxes"][sure].numpy(), found["scores"][sure].numpy())
            crops = [cv2.resize(cut_out(frame.image, b), OsnetEmbedder.size) for b in people.boxes]
            vectors = embed(torch.tensor(np.stack(crops))).numpy()
            tracker.update(*tracker.prepare(people, frame.image, vectors))

    return run


def yolo(folder: Path, width: int, height: int, openvino: bool) -> Contender:
    """YOLO26n's detection alone. Its speed does not depend on its weights, so none are loaded."""
    scale = YOLO_SIZE / max(width, height) / YOLO_STRIDE
    size = [YOLO_STRIDE * math.ceil(side * scale) for side in (height, width)]  # least padding
    load = _offline_ultralytics(folder).YOLO
    model = load("yolo26n.yaml")
    if openvino:
        with chdir(folder), warnings.catch_warnings(action="ignore"):
            exported = Path(model.export(format="openvino", imgsz=size, verbose=False)).resolve()
        model = load(exported, task="detect")

    def run(frames: Iterable[Frame]) -> None:
        torch.set_num_threads(usable_cores())  # left alone, Ultralytics keeps one core idle
        for frame in frames:
            model.predict(frame.image, imgsz=size, verbose=False)

    return run


def _offline_ultralytics(folder: Path) -> Any:
    """With its settings in `folder`, and no usage statistics, online checks or installs."""
    os.environ.update(
        YOLO_CONFIG_DIR=str(folder), YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0"
    )
    import ultralytics

    ultralytics.settings.update(sync=False)
    return ultralytics
