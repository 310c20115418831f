"""The embedders for people: OSNet, and stripes of colour and texture for want of its weights."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from resight.common.errors import ResightError
from resight.models import weights
from resight.models.catalogue import MODELS
from resight.models.embedders import features
from resight.models.embedders.base import DINOV2_PATCH, CropEmbedder
from resight.models.embedders.colour import Palette
from resight.models.interface import Floats

if TYPE_CHECKING:
    from torch import nn

OSNET = "osnet_x0_25_msmt17.pt"

STRIPES = 6
COLUMNS, ROWS = 6, 12  # of patches
TEXTURE_SPREAD = 0.2  # of the crop's width, as is the next
COLOUR_SPREAD = 0.15
COLOUR_SIZE = (21, 42)  # pixels at which colour is counted
COLOUR_WEIGHT = 0.7  # beside 1 for DINOv2
PALETTE = Palette(4, (5, 90), 5, (-40, 40), grey_radius=8, power=0.5)


def find_osnet(name: str = OSNET) -> Path:
    """The usual checkpoint may also lie in RESIGHT_WEIGHTS under its publisher's long name."""
    renamed = name == OSNET and weights.locate(Path(MODELS[OSNET].source).name)
    if not (file := renamed or weights.find(name)).is_file():
        raise ResightError(f"{name} is a folder; OSNet's weights are one .pt or .pth file")
    return file


class OsnetEmbedder(CropEmbedder):
    name = "osnet"
    size = (128, 256)
    bfloat16 = False
    recipe = 1

    def _build(self, file: Path) -> nn.Module:
        from resight.models.embedders import osnet

        return osnet.load(file)

    def _describe(self, pictures: Floats) -> Floats:
        return self._network(pictures)[0]


class StripesEmbedder(CropEmbedder):
    name = "stripes"
    size = (COLUMNS * DINOV2_PATCH, ROWS * DINOV2_PATCH)
    bfloat16 = True
    recipe = 1

    def _build(self, file: Path) -> nn.Module:
        from resight.models.embedders import dinov2, pooling

        focus = features.bell(COLUMNS, TEXTURE_SPREAD)
        return pooling.StripePooling(dinov2.load(file), focus, STRIPES)

    def _describe(self, pictures: Floats) -> Floats:
        pictures = features.exposed(pictures)
        (learned,) = self._network(pictures)
        pixels = features.resized(pictures, COLOUR_SIZE).reshape(len(pictures), STRIPES, -1, 3)
        focus = np.resize(features.bell(COLOUR_SIZE[0], COLOUR_SPREAD), pixels.shape[2])
        return features.joined(learned, PALETTE.histograms(pixels, focus), COLOUR_WEIGHT)
