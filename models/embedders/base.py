"""What the embedders that run a network on crops have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from resight.common.errors import ResightError
from resight.configs.schema import RuntimeConfig
from resight.models import weights
from resight.models.cache import content_hash, short_hash
from resight.models.embedders import features
from resight.models.interface import Floats, Image
from resight.models.runtime import Blueprint, load_network
from resight.models.vectors import unit

if TYPE_CHECKING:
    from torch import nn

CHUNK = 16  # crops in flight, which bounds the memory that a long list takes
BLANK = np.zeros((64, 32, 3), np.uint8)  # a crop for when only the shape of the result matters
DINOV2 = "facebook/dinov2-small"
DINOV2_PATCH = 14  # pixels


def find_dinov2(name: str = DINOV2) -> Path:
    """The file of tensors. Its folder's config says which size of DINOv2 it is."""
    folder = weights.find(name)
    if not folder.is_dir() or weights.read_config(folder).get("model_type") != "dinov2":
        raise ResightError(
            f"{name} is no DINOv2 (without registers) in the format of transformers; "
            "give a folder or a hub name such as facebook/dinov2-base"
        )
    return folder / weights.TENSORS


class CropEmbedder(ABC):
    name: str
    size: features.Size  # of the network's input
    bfloat16: bool
    recipe: int  # raise it with any change that moves the vectors, so that they get a new space

    def __init__(self, file: Path, runtime: RuntimeConfig) -> None:
        self.space = f"{self.name}-{short_hash(content_hash(file), self.recipe)}"
        build = partial(self._build, file)
        blueprint = Blueprint(
            f"the {self.name} embedder", self.space, build, bfloat16=self.bfloat16
        )
        self._network = load_network(blueprint, runtime)

    def embed(self, crops: Sequence[Image]) -> Floats:
        chunks = batched(crops, CHUNK, strict=False)
        vectors = [unit(self._describe(features.resized(chunk, self.size))) for chunk in chunks]
        return np.concatenate(vectors, dtype=np.float32) if vectors else self.embed([BLANK])[:0]

    @abstractmethod
    def _build(self, file: Path) -> nn.Module:
        """Import torch in here: once the network is compiled, it is not needed."""

    @abstractmethod
    def _describe(self, pictures: Floats) -> Floats:
        """(N, height, width, 3) from 0 to 255, to (N, D)."""
