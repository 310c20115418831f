"""Each network's rate on CUDA, and how far its results lie from the CPU's in float32.

    python -m benchmarks.models.gpu ../shared/data/people/TUD-Stadtmitte/video.mp4 [NAME ...]

A name is an embedder or a detector's weights. `CC=none` gives the rates without torch's compiler.
"""

import argparse
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import av
import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.models.deformable import stand_in
from benchmarks.models.detector_speed import frame_rate
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models.detectors import load_detector
from resight.models.embedders import load_embedder
from resight.models.interface import Detections, Floats, Image

EMBEDDERS = ("dinov2", "stripes", "osnet")
DETECTORS = ("facebook/detr-resnet-50", "stand-in", "palm_detection_full.tflite")
BATCH = 8
COMPARED = 48  # pictures
BEST = 5  # detections compared in each picture


def load(name: str, runtime: RuntimeConfig) -> Callable[[list[Image]], Any]:
    if name in EMBEDDERS:
        return load_embedder(name, runtime).embed
    weights = str(stand_in()) if name == "stand-in" else name
    return load_detector(DetectorConfig(weights=weights, min_score=0.01), runtime).detect


def vector_gap(found: Floats, expected: Floats) -> str:
    return f"cosine distance at most {1 - (found * expected).sum(1, dtype=float).min():.1e}"


def detection_gap(found: list[Detections], expected: list[Detections]) -> str:
    """Compare the CPU's best detections with those whose boxes lie nearest."""
    pixels, scores = [], []
    for ours, truth in zip(found, expected, strict=True):
        best = truth[np.argsort(-truth.scores)[:BEST]]
        if len(best) and len(ours):
            distances = cdist(best.boxes, ours.boxes, "chebyshev")
            pixels += list(distances.min(1))
            scores += list(abs(ours.scores[distances.argmin(1)] - best.scores))
    if not pixels:
        return "nothing was found to compare"
    return (
        f"{len(pixels)} boxes differ by {np.median(pixels):.1e} px (at most {max(pixels):.1e}), "
        f"scores by {np.median(scores):.1e} (at most {max(scores):.1e})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("names", nargs="*", default=DETECTORS + EMBEDDERS)
    options = parser.parse_args()
    with av.open(options.video) as video:
        every_third = islice(video.decode(video=0), 0, 3 * COMPARED, 3)
        frames = [frame.to_ndarray(format="rgb24") for frame in every_third]
    crops = [frame[100:356, 10 * n : 10 * n + 128] for n, frame in enumerate(frames)]

    for name in options.names:
        pictures, gap = (crops, vector_gap) if name in EMBEDDERS else (frames, detection_gap)
        expected = load(name, RuntimeConfig(device="cpu", precision="float32"))(pictures)
        for precision in ("auto", "float32"):
            run = load(name, RuntimeConfig(device="cuda", precision=precision))
            start = time.perf_counter()
            found, _ = run(pictures), run(pictures[:1])
            first = time.perf_counter() - start
            batched, singly = frame_rate(run, pictures[:BATCH]), frame_rate(run, pictures[:1])
            print(
                f"{name} {precision}: first calls {first:.0f} s, {batched:.0f}/s in batches, "
                f"{singly:.0f}/s singly; {gap(found, expected)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
