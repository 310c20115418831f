"""Objects counted in a file that is run again each time it grows, beside one run of all of it.

    python -m benchmarks.runners.growth ../shared/data

The boxes are the true ones. The file is an MPEG-TS copy, cut at any byte as a recorder leaves it.
"""

import argparse
import logging
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.evaluation import evaluate_memory
from resight.pipeline import Pipeline

TRUTH = {
    "PETS09-S2L1": "gt_persistent_model_labelled.txt",
    "TUD-Stadtmitte": "gt.txt",
    "MOT17-09": "gt.txt",
    "MOT17-11": "gt.txt",
}
CUTS = [(), (13, 29, 47, 61, 83), (21, 38, 55, 72, 90)]  # percentages of the bytes


def measure(content: bytes, boxes: Path, cuts: tuple[int, ...]) -> str:
    with TemporaryDirectory() as folder:
        pipeline, video = Pipeline("people", Path(folder, "memory.db")), Path(folder, "video.ts")
        for percent in *cuts, 100:
            video.write_bytes(content[: len(content) * percent // 100])
            summary = pipeline.run(video, detections=boxes)
        report = evaluate_memory([boxes], pipeline.db, [str(video)])
    return (
        f"{summary.video.objects} objects, IDF1 {100 * report.tracking['final'].overall.IDF1:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of test data")
    people = parser.parse_args().data / "people"
    logging.disable(logging.WARNING)  # each cut damages a frame
    for name, truth in TRUTH.items():
        copy = ["-i", people / name / "video.mp4", "-c", "copy", "-f", "mpegts"]
        content = subprocess.check_output(["ffmpeg", "-v", "error", *copy, "-"])
        whole, *grown = (measure(content, people / name / truth, cuts) for cuts in CUTS)
        print(f"{name}: {whole} in one run; after five growths, {' and '.join(grown)}", flush=True)


if __name__ == "__main__":
    main()
