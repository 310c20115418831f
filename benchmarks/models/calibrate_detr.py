"""Record the activation ranges with which a DETR checkpoint runs in int8.

    python -m benchmarks.models.calibrate_detr [WEIGHTS]

The images are photographs that scikit-image ships, so none is ever scored. Check the result with
`benchmarks/models/detector_accuracy.py` before committing it.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import skimage.data
import torch
from torch import Tensor, nn

from resight.configs.schema import DetectorConfig
from resight.models import weights
from resight.models.cache import content_hash
from resight.models.detr.detector import INT8_RANGES
from resight.models.detr.network import DetrOnPixels, load_detr
from resight.models.interface import USUAL_SIZE, Image
from resight.models.query_detector import resize_shorter_side
from resight.models.runtime import Ranges

# A whole block is named in place of its first convolution, so that the shortcut shares its bytes.
QUANTISED = re.compile(
    r"detr\.backbone\.(conv1|maxpool|layer\d\.\d+(\.conv[23])?)"
    r"|detr\.projection"
    r"|detr\.encoder\.\d\.feed_forward\.layers\.\d"
)
HEADROOM = 1.15  # times the extremes seen: clipping costs more accuracy than coarser steps do


def photographs() -> Iterator[Image]:
    data = skimage.data
    colour = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    grey = [np.dstack([image] * 3) for image in (data.camera(), data.coins())]
    for image in [*colour, data.stereo_motorcycle()[0], *grey]:
        for tiles in (1, 3):  # large things, and small ones
            yield resize_shorter_side(np.tile(image, (tiles, tiles, 1)), USUAL_SIZE)


def measure_ranges(network: nn.Module) -> Ranges:
    """Return each quantised input's extremes over the photographs, with headroom."""
    extremes = defaultdict(list)

    def record(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        extremes[name] += [round(HEADROOM * float(value), 3) for value in inputs[0].aminmax()]

    for name, part in network.named_modules():
        if QUANTISED.fullmatch(name):
            part.register_forward_pre_hook(partial(record, name))
    with torch.inference_mode():
        for image in photographs():
            network(torch.from_numpy(image[None]))
    return {name: (min(values), max(values)) for name, values in extremes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="?", default=DetectorConfig().weights)
    folder = weights.find(parser.parse_args().weights)
    shipped = json.loads(INT8_RANGES.read_text())
    ranges = measure_ranges(DetrOnPixels(load_detr(folder)))
    shipped[content_hash(folder / weights.TENSORS)] = ranges
    one_range_a_line = re.sub(r"\s+(?=[-\d\]])", " ", json.dumps(shipped, indent=2))
    INT8_RANGES.write_text(one_range_a_line + "\n")


if __name__ == "__main__":
    main()
