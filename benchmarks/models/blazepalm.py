"""BlazePalm's speed beside LiteRT's, the hands that it finds, and which embedder tells them apart.

python -m benchmarks.models.blazepalm speed
python -m benchmarks.models.blazepalm accuracy ../shared/data
python -m benchmarks.models.blazepalm identity ../shared/data
"""

import argparse
import json
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from benchmarks.models.embedders import rates
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.blazepalm.detector import FILES, PalmDetector
from resight.models.blazepalm.windows import ImagePyramid, Window
from resight.models.embedders import load_embedder
from resight.models.interface import Floats, Image
from resight.models.vectors import unit
from resight.pipeline.sources import read_image

PUBLISHED = FILES[:2]
SIZE = 192
PLAIN_SCORE = 0.5  # MediaPipe's threshold
TURNS = 20
WEARERS_EDGE = 0.85  # of the frame's height: the camera's wearer reaches in from below this
QUANTILES = (0.05, 0.5, 0.95)
CPU = RuntimeConfig(device="cpu")


def load(name: str) -> PalmDetector:
    return PalmDetector(weights.find(name), DetectorConfig(weights=name), CPU)


def speed() -> None:
    print("| ms a pass | resight, 1 core | LiteRT, 1 core | resight, 2 cores | LiteRT, 2 cores |")
    print("| --- | --- | --- | --- | --- |")
    for name in PUBLISHED:
        network = load(name).network  # it gives each image of a batch a core
        pixels = np.random.default_rng(0).integers(256, size=(2, SIZE, SIZE, 3), dtype=np.uint8)
        figures = []
        for cores in (1, 2):
            peer = Interpreter(str(weights.find(name)), num_threads=cores)
            peer.allocate_tensors()
            peer.set_tensor(peer.get_input_details()[0]["index"], pixels[:1] / np.float32(255))
            ours, theirs = median_ms(partial(network, pixels[:cores]), peer.invoke)
            figures += [ours / cores, theirs]
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


def median_ms(*calls: Callable[[], object]) -> list[float]:
    """Time the calls in turns, so that a change in the machine's pace affects them alike."""
    turns = [[timeit.repeat(call, repeat=10, number=1) for call in calls] for _ in range(TURNS)]
    return (1000 * np.median(turns, axis=(0, 2))).tolist()


def egohands(data: Path) -> Iterator[tuple[str, Image, Floats]]:
    """Yield each frame's name, its pixels and its hands' corners (N, 2, 2)."""
    folder = data / "hands" / "egohands"
    truth = json.loads((folder / "annotations.json").read_bytes())
    for record in truth["images"]:
        boxes = [hand["bbox"] for hand in truth["annotations"] if hand["image_id"] == record["id"]]
        corners = np.array(boxes, np.float32).reshape(-1, 2, 2).cumsum(axis=1)
        yield record["file_name"], read_image(folder / "images" / record["file_name"]), corners


def without_people(data: Path) -> Iterator[Image]:
    truth = json.loads(next((data / "coco").glob("instances_*.json")).read_bytes())
    peopled = {row["image_id"] for row in truth["annotations"] if row["category_id"] == 1}
    for record in truth["images"]:
        if record["id"] not in peopled:
            yield read_image(data / "coco" / "val2017" / record["file_name"])


def inside(boxes: Floats, hands: Floats) -> np.ndarray:
    """(boxes, hands): whether the box's centre is in the hand."""
    centres = boxes.reshape(-1, 1, 2, 2).mean(axis=2)
    return ((hands[:, 0] <= centres) & (centres <= hands[:, 1])).all(axis=2)


def plain_pass(detector: PalmDetector, image: Image) -> Floats:
    height, width = image.shape[:2]
    square = Window((SIZE, SIZE), (width / 2, height / 2), SIZE / max(width, height))
    [palms] = detector.look(ImagePyramid(image), [square])
    return np.array([palm.box for palm in palms if palm.score >= PLAIN_SCORE], np.float32)


def whole_detector(detector: PalmDetector, image: Image) -> Floats:
    [found] = detector.detect([image])
    return found.boxes[found.scores >= detector.min_score]


def accuracy(data: Path) -> None:
    frames, empty = list(egohands(data)), list(without_people(data))
    print(f"| | hands found | outside a hand | in {len(empty)} photos of no one | CPU ms a frame |")
    print("| --- | --- | --- | --- | --- |")
    for name in PUBLISHED:
        detector = load(name)
        for method in (plain_pass, whole_detector):
            false = sum(len(method(detector, image)) for image in empty)
            method(detector, frames[0][1])  # compiles for this shape
            start = time.process_time()
            hits = [inside(method(detector, image), hands) for _, image, hands in frames]
            milliseconds = 1000 * (time.process_time() - start) / len(frames)
            found = np.concatenate([hit.any(axis=0) for hit in hits])
            outside = np.concatenate([~hit.any(axis=1) for hit in hits])
            print(
                f"| {name}, {method.__name__} | {found.sum()} of {len(found)} "
                f"| {outside.sum()} of {len(outside)} | {false} | {milliseconds:.0f} |"
            )


def partners_hands(data: Path) -> Iterator[tuple[str, str, int, Image, Floats]]:
    """Yield the video, person, side, palm and query of each hand of the person across the table.

    EgoHands' files are named ACTIVITY_PLACE_WEARER_PARTNER. Sides are told by their order.
    """
    detector = load(PUBLISHED[0])
    for name, image, hands in egohands(data):
        hands = hands[hands[:, 1, 1] < WEARERS_EDGE * len(image)]
        if len(hands) != 2:
            continue
        video = name.split("_frame")[0]
        [found] = detector.detect([image])
        found = found[found.scores >= detector.min_score]
        hits = inside(found.boxes, hands[hands[:, 0, 0].argsort()])
        for side in np.flatnonzero(hits.any(axis=0)):
            best = hits[:, side].argmax()
            left, top, right, bottom = found.boxes[best].round().astype(int)
            yield video, video[-1], side, image[top:bottom, left:right], found.queries[best]


def identity(data: Path) -> None:
    videos, people, sides, crops, queries = zip(*partners_hands(data), strict=True)
    same_video, same_person, same_side = (
        np.equal.outer(labels, labels) for labels in (videos, people, sides)
    )
    owners = np.unique(list(zip(videos, sides, strict=True)), axis=0, return_inverse=True)[1]
    pairs = {
        "same hand": same_video & same_side & ~np.eye(len(crops), dtype=bool),
        "the other hand": same_video & ~same_side,
        "same hand, other video": same_person & same_side & ~same_video,
        "other person": ~same_person,
    }
    print(f"{len(crops)} palms of {owners.max() + 1} hands; cosine quantiles {QUANTILES}\n")
    print(f"| embedder | rank-1 / recognised | rank-1 across videos | {' | '.join(pairs)} |")
    print("| --- " * (3 + len(pairs)) + "|")
    embedded = {"query": unit(np.stack(queries))}
    for name in ("dinov2", "osnet", "stripes"):
        embedded[name] = load_embedder(name, CPU).embed(crops)
    for name, vectors in embedded.items():
        centred = unit(vectors - vectors.mean(axis=0))
        cosines = centred @ centred.T
        nearest = np.where(same_video, -1, cosines).argmax(axis=1)
        across = (same_person & same_side)[np.arange(len(crops)), nearest].mean()
        spreads = (
            " / ".join(f"{value:.2f}" for value in np.quantile(cosines[pair], QUANTILES))
            for pair in pairs.values()
        )
        figures = f"{rates(vectors, vectors, owners)} | {100 * across:.0f}"
        print(f"| `{name}` | {figures} | {' | '.join(spreads)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "accuracy", "identity"])
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    arguments = parser.parse_args()
    if arguments.measure == "speed":
        speed()
    else:
        {"accuracy": accuracy, "identity": identity}[arguments.measure](arguments.data)


if __name__ == "__main__":
    main()
