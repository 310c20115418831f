"""DETR as a detector. With a warm cache this needs no torch."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.cache import content_hash, short_hash
from resight.models.preprocessor import read_layout
from resight.models.query_detector import QueryDetector
from resight.models.runtime import Blueprint, Ranges, load_network
from resight.models.runtime.blueprint import PICTURE_EXAMPLE
from resight.models.trained import SECTION, Trained

if TYPE_CHECKING:
    from torch import nn

MIN_SCORE = 0.9  # DETR's softmax is over-confident: a person at 0.9 is false as often as not
INT8_RANGES = Path(__file__).with_name("int8_ranges.json")  # by the SHA-256 of the tensors' file


def load(folder: Path, config: DetectorConfig, runtime: RuntimeConfig) -> QueryDetector:
    # transformers changes the decoder when it trains with auxiliary losses. resight does not.
    settings = weights.read_config(folder)
    norm_between_layers = bool(settings.get("auxiliary_loss")) and SECTION not in settings

    def build() -> nn.Module:
        from resight.models.detr.network import DetrOnPixels, load_detr

        return DetrOnPixels(load_detr(folder, norm_between_layers))

    key, trained = weights.fingerprint(folder), Trained.read(folder)
    size, ranges = config.size or trained.size, trained.int8 or _int8_ranges(folder)
    blueprint = Blueprint(
        "DETR",
        key,
        build,
        any_size=True,
        example_shapes=PICTURE_EXAMPLE,
        bfloat16=True,
        int8=ranges,
    )
    layout = read_layout(folder, config.size)
    return QueryDetector(
        load_network(blueprint, runtime),
        weights.read_labels(folder),
        size,
        query_space=f"detr-{key}-{short_hash(layout) if layout else size}",
        min_score=config.default_min_score or trained.min_score or MIN_SCORE,
        layout=layout,
    )


def _int8_ranges(folder: Path) -> Ranges | None:
    return json.loads(INT8_RANGES.read_bytes()).get(content_hash(folder / weights.TENSORS))
