"""Two ways to pool DINOv2's tokens into a description of an individual.

A depth is a share of the network's blocks. Each module is given `focus`, the weights of a row of
patches, which favour the middle of the crop.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models.embedders.dinov2 import Dinov2
from resight.models.interface import Floats

GAZE_BLOCKS = 2  # the last ones, whose class token attends to the subject
TEXTURE_DEPTH = 2 / 3  # later blocks say more about the kind of thing, and less about which one
TEXTURE_WEIGHT = 2.0  # beside 1 each for the class token and the last block's patches
CLOTHING_DEPTH = 1 / 2
STRIPE_FEATURES = 64  # neighbouring channels are summed down to this many


class ForegroundPooling(nn.Module):
    def __init__(self, dinov2: Dinov2, focus: Floats) -> None:
        super().__init__()
        self.dinov2 = dinov2
        self.focus = nn.Buffer(torch.tensor(focus[:, None] * focus))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Square images to features (B, width) and foreground masks (B, rows, columns)."""
        tokens, blocks = self.dinov2(images), len(self.dinov2.blocks)
        texture, last = (self.dinov2.norm(tokens[n]) for n in (round(TEXTURE_DEPTH * blocks), -1))
        gaze = [self.dinov2.class_attention(tokens, n + 1) for n in range(blocks)[-GAZE_BLOCKS:]]
        mask = _grow(torch.cat(gaze, dim=1).mean(1) * self.focus.flatten(), last[:, 1:])
        features = (
            F.normalize(last[:, 0])
            + _pool(last[:, 1:], mask**2)
            + _pool(texture[:, 1:], mask**2) * TEXTURE_WEIGHT
        )
        return features, mask.unflatten(1, self.focus.shape)


class StripePooling(nn.Module):
    def __init__(self, dinov2: Dinov2, focus: Floats, stripes: int) -> None:
        super().__init__()
        self.dinov2 = dinov2
        self.focus = nn.Buffer(torch.tensor(focus))
        self.stripes = stripes

    def forward(self, images: Tensor) -> Tensor:
        """Upright people to features (B, stripes, 64), from head to feet."""
        tokens = self.dinov2(images, round(CLOTHING_DEPTH * len(self.dinov2.blocks)))[-1]
        patches = F.layer_norm(tokens[:, 1:], [self.dinov2.width])
        grid = patches.unflatten(1, (self.stripes, -1, len(self.focus)))
        pooled = (grid * self.focus[:, None]).mean((2, 3))
        return pooled.unflatten(2, (STRIPE_FEATURES, -1)).sum(3)


def _grow(seeds: Tensor, patches: Tensor) -> Tensor:
    """Attention picks out a few points. Spread it to all the patches that resemble those."""
    contrasts = F.normalize(patches - patches.mean(1, keepdim=True), dim=2)
    similarity = (contrasts * _pool(contrasts, seeds)[:, None]).sum(2)
    return similarity.clamp(min=1e-3)  # never empty, even for a blank crop


def _pool(patches: Tensor, weights: Tensor) -> Tensor:
    return F.normalize((weights[:, None] @ patches)[:, 0])
