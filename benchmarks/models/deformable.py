"""Deformable DETR's frame rate beside transformers at the same input size, and how far they agree.

    python -m benchmarks.models.deformable ../shared/data/people/PETS09-S2L1/video.mp4

Without `--weights` it makes a stand-in of the published model's size: DETR's trained backbone
under an untrained transformer. That serves for timing, and says nothing of accuracy.
"""

import argparse
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
import transformers

from benchmarks.models.detector_speed import frame_rate
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.cache import cache_folder, staged
from resight.models.detectors import load_detector
from resight.models.interface import USUAL_SIZE, Image
from resight.models.query_detector import QueryDetector, resize_shorter_side

OFFSET_SPREAD = 2.0  # cells by which a stand-in's samples scatter; zero would flatter the caches


def stand_in() -> Path:
    folder = cache_folder("benchmarks") / "deformable-stand-in"
    if folder.is_dir():
        return folder
    torch.manual_seed(0)
    config = transformers.DeformableDetrConfig(num_labels=91)
    model = transformers.DeformableDetrForObjectDetection(config)
    detr = transformers.DetrModel.from_pretrained(weights.find(DetectorConfig().weights))
    model.model.backbone.load_state_dict(detr.backbone.state_dict())
    for name, tensor in model.named_parameters():
        if name.endswith(("sampling_offsets.weight", "attention_weights.weight")):
            torch.nn.init.normal_(tensor, std=OFFSET_SPREAD / (2 * config.d_model) ** 0.5)
    with staged(folder) as draft:
        model.save_pretrained(draft)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--weights")
    options = parser.parse_args()
    config = DetectorConfig(weights=options.weights or str(stand_in()))
    model = transformers.AutoModelForObjectDetection.from_pretrained(weights.find(config.weights))
    processor = transformers.DeformableDetrImageProcessor(do_resize=False)

    @torch.inference_mode()
    def theirs(images: list[Image]) -> transformers.utils.ModelOutput:
        resized = [resize_shorter_side(image, USUAL_SIZE) for image in images]
        return model(**processor(resized, return_tensors="pt"))

    detectors = {
        precision: load_detector(config, RuntimeConfig(device="cpu", precision=precision))
        for precision in ("auto", "float32")
    }
    with av.open(options.video) as video:
        frames = islice(video.decode(video=0), detectors["auto"].batch_size)
        batch = [frame.to_ndarray(format="rgb24") for frame in frames]

    # transformers is credited with the better of its two rates, and spared its post-processing.
    peer = max(frame_rate(theirs, batch), frame_rate(theirs, batch[:1]))
    print(f"transformers {peer:.2f} frames/s")
    expected = theirs(batch[:1])
    for precision, detector in detectors.items():
        assert isinstance(detector, QueryDetector)
        batched, singly = frame_rate(detector.detect, batch), frame_rate(detector.detect, batch[:1])
        scores, boxes, _ = detector.network(detector.resize(batch[0])[None])
        print(
            f"{precision:12} {batched:.2f} frames/s in batches of {len(batch)} "
            f"({batched / peer:.1f} times), {singly:.2f} singly; scores differ by at most "
            f"{np.abs(scores - expected.logits.sigmoid().numpy()).max():.1e}, "
            f"boxes by {np.abs(boxes - expected.pred_boxes.numpy()).max():.1e} of the image"
        )


if __name__ == "__main__":
    main()
