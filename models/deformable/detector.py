"""Deformable DETR as a detector. With a warm cache this needs no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.cache import content_hash, short_hash
from resight.models.preprocessor import read_layout
from resight.models.query_detector import QueryDetector
from resight.models.runtime import Blueprint, load_network
from resight.models.runtime.blueprint import PICTURE_EXAMPLE
from resight.models.trained import Trained

if TYPE_CHECKING:
    from torch import nn

MIN_SCORE = 0.5  # a sigmoid trained by focal loss is far less confident than DETR's softmax


def load(file: Path, config: DetectorConfig, runtime: RuntimeConfig) -> QueryDetector:
    """`file` holds the tensors, beside their config.json."""

    def build() -> nn.Module:
        from resight.models.deformable.checkpoint import load_deformable
        from resight.models.deformable.network import DeformableOnPixels

        return DeformableOnPixels(load_deformable(file))

    key = short_hash(content_hash(file.parent / weights.CONFIG), content_hash(file))
    trained = Trained.read(file.parent)
    size = config.size or trained.size
    # The identity head reads single pixels, which bfloat16 is too coarse to point at.
    identity = weights.read_config(file.parent).get("identity_head", False)
    blueprint = Blueprint(
        "Deformable DETR",
        key,
        build,
        any_size=True,
        example_shapes=PICTURE_EXAMPLE,
        bfloat16=not identity,
        int8=trained.int8,
    )
    layout = read_layout(file.parent, config.size)
    kind = "identity" if identity else "deformable"
    return QueryDetector(
        load_network(blueprint, runtime),
        weights.read_labels(file.parent),
        size,
        query_space=f"{kind}-{key}-{short_hash(layout) if layout else size}",
        min_score=config.default_min_score or trained.min_score or MIN_SCORE,
        layout=layout,
    )
