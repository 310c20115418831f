"""A detector's COCO AP on the fast path and in float32, on the same images.

    python -m benchmarks.models.detector_accuracy ../shared/data/coco

Fails if the fast path loses more than 1 AP.
"""

import argparse
import contextlib
import io
import sys
from pathlib import Path

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models.detectors import load_detector
from resight.models.interface import USUAL_SIZE, Detector

MAX_LOSS_AP = 1.0


def predict(detector: Detector, truth: COCO, folder: Path, image_ids: list[int]) -> list[dict]:
    categories = {category["name"]: number for number, category in truth.cats.items()}
    rows = []
    # In order of shape, so that the network is compiled once for each.
    for record in sorted(truth.loadImgs(image_ids), key=lambda r: r["width"] / r["height"]):
        image = cv2.imread(str(folder / record["file_name"]), cv2.IMREAD_COLOR_RGB)
        [found] = detector.detect([np.asarray(image, np.uint8)])
        for box, scores in zip(found.boxes.tolist(), found.class_scores, strict=True):
            left, top, right, bottom = box
            rows.append(
                {
                    "image_id": record["id"],
                    "category_id": categories[found.labels[scores.argmax()]],
                    "bbox": [left, top, right - left, bottom - top],
                    "score": float(scores.max()),
                }
            )
    return rows


def score(truth: COCO, rows: list[dict], image_ids: list[int]) -> list[float]:
    """Return AP, AP50 and AP75, out of 100."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(rows), "bbox")
        evaluation.params.imgIds = image_ids
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [100 * value for value in evaluation.stats[:3]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="holds val2017/ and instances_val2017*.json")
    parser.add_argument("--weights", default=DetectorConfig().weights)
    parser.add_argument("--size", type=int, default=USUAL_SIZE)
    parser.add_argument("--images", type=int, help="score only this many")
    options = parser.parse_args()

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(next(options.coco.glob("instances_val2017*.json")))
    image_ids = sorted(truth.getImgIds())[: options.images]
    config = DetectorConfig(weights=options.weights, size=options.size)

    print(f"{options.weights} at {options.size} px on {len(image_ids)} images")
    ap = {}
    for precision in ("auto", "float32"):
        detector = load_detector(config, RuntimeConfig(device="cpu", precision=precision))
        rows = predict(detector, truth, options.coco / "val2017", image_ids)
        ap[precision], ap50, ap75 = score(truth, rows, image_ids)
        print(f"{precision:8} AP {ap[precision]:.1f}  AP50 {ap50:.1f}  AP75 {ap75:.1f}", flush=True)
    if (loss := ap["float32"] - ap["auto"]) > MAX_LOSS_AP:
        sys.exit(f"the fast path loses {loss:.1f} AP")


if __name__ == "__main__":
    main()
