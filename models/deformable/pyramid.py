"""The geometry of feature maps of several scales, whose cells are laid end to end."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Pyramid:
    """Built from one (B, H, W) mask for each of L levels, true outside the padding.

    All is worked out from tensors rather than shapes, so that one graph serves every image size.
    """

    def __init__(self, masks: Sequence[Tensor]) -> None:
        self.masks = masks
        self.mask = torch.cat([mask.flatten(1) for mask in masks], dim=1)  # (B, cells)
        self.extents = _extents(masks)  # (B, L, 2): columns and rows, without the padding
        self.sizes = _extents([torch.ones_like(mask[:1]) for mask in masks])[0]  # (L, 2): with it

    def centres(self) -> Tensor:
        """(B, cells, 2): x and y of each cell, as shares of the unpadded image."""
        centres = []
        for level, mask in enumerate(self.masks):
            ones = torch.ones_like(mask).float()
            grid = torch.stack([ones.cumsum(2), ones.cumsum(1)], dim=3).flatten(1, 2) - 0.5
            centres.append(grid / self.extents[:, level, None])
        return torch.cat(centres, dim=1)

    def levels(self) -> Tensor:
        """(B, cells): the level of each cell, from 0."""
        maps = [torch.ones_like(mask).flatten(1) * level for level, mask in enumerate(self.masks)]
        return torch.cat(maps, dim=1)

    def maps(self, cells: Tensor) -> list[Tensor]:
        """Cut (B, cells, C) back into one (B, H, W, C) for each level."""
        maps, start = [], 0
        for mask in self.masks:
            batch, height, width = mask.shape
            end = start + height * width
            maps.append(cells[:, start:end].reshape(batch, height, width, -1))
            start = end
        return maps


def _extents(masks: Sequence[Tensor]) -> Tensor:
    pairs = [torch.stack([mask[:, 0].sum(1), mask[:, :, 0].sum(1)], dim=1) for mask in masks]
    return torch.stack(pairs, dim=1)
