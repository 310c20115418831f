"""DETR's frame rate alone, from pixels to boxes, beside transformers at the same input size.

python -m benchmarks.models.detector_speed ../shared/data/people/PETS09-S2L1/video.mp4
"""

import argparse
import time
from collections.abc import Callable
from itertools import islice

import av
import torch
from transformers import DetrForObjectDetection, DetrImageProcessor

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.detectors import load_detector
from resight.models.interface import USUAL_SIZE, Image
from resight.models.query_detector import resize_shorter_side

CONFIG = DetectorConfig()
SECONDS = 3  # for each contender


def transformers_detr() -> Callable[[list[Image]], object]:
    model = DetrForObjectDetection.from_pretrained(weights.find(CONFIG.weights)).eval()
    processor = DetrImageProcessor(do_resize=False)

    @torch.inference_mode()
    def detect(images: list[Image]) -> object:
        resized = [resize_shorter_side(image, USUAL_SIZE) for image in images]
        outputs = model(**processor(resized, return_tensors="pt"))
        return processor.post_process_object_detection(outputs, 0.1, [x.shape[:2] for x in images])

    return detect


def frame_rate(detect: Callable[[list[Image]], object], batch: list[Image]) -> float:
    detect(batch)
    start, frames = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        detect(batch)
        frames += len(batch)
    return frames / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    fast, exact = (
        load_detector(CONFIG, RuntimeConfig(device="cpu", precision=precision))
        for precision in ("auto", "float32")
    )
    with av.open(parser.parse_args().video) as video:
        frames = islice(video.decode(video=0), fast.batch_size)
        batch = [frame.to_ndarray(format="rgb24") for frame in frames]
    contenders = {"auto": fast.detect, "float32": exact.detect, "transformers": transformers_detr()}
    for name, detect in contenders.items():
        batched, singly = frame_rate(detect, batch), frame_rate(detect, batch[:1])
        print(f"{name:13}{batched:5.1f} frames/s in batches of {len(batch)}, {singly:.1f} singly")


if __name__ == "__main__":
    main()
