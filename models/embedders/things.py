"""The embedder for everyday things: DINOv2 and colour, both over the foreground."""

from pathlib import Path
from typing import TYPE_CHECKING

from resight.models.embedders import features
from resight.models.embedders.base import DINOV2_PATCH, CropEmbedder
from resight.models.embedders.colour import Palette
from resight.models.interface import Floats

if TYPE_CHECKING:
    from torch import nn

GRID = 12  # patches on a side
FOCUS_SPREAD = 0.25  # of the crop's side
COLOUR_SIZE = (42, 42)  # pixels at which colour is counted
COLOUR_MASK_POWER = 3  # sharpens the mask, since colour suffers most from background
COLOUR_WEIGHT = 0.7  # beside 1 for DINOv2
PALETTE = Palette(2, (15, 90), 8, (-45, 70), grey_radius=12, power=0.4)


class Dinov2Embedder(CropEmbedder):
    name = "dinov2"
    size = (GRID * DINOV2_PATCH, GRID * DINOV2_PATCH)
    bfloat16 = True
    recipe = 1

    def _build(self, file: Path) -> nn.Module:
        from resight.models.embedders import dinov2, pooling

        return pooling.ForegroundPooling(dinov2.load(file), features.bell(GRID, FOCUS_SPREAD))

    def _describe(self, pictures: Floats) -> Floats:
        pictures = features.exposed(pictures)
        learned, masks = self._network(pictures)
        pixels = features.resized(pictures, COLOUR_SIZE).reshape(len(pictures), -1, 3)
        foreground = features.resized(masks, COLOUR_SIZE).reshape(len(pictures), -1)
        colour = PALETTE.histograms(pixels, foreground**COLOUR_MASK_POWER)
        return features.joined(learned, colour, COLOUR_WEIGHT)
