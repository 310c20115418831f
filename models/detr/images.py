"""From pixels to what the backbone takes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def normalise(pixels: Tensor) -> Tensor:
    """Map RGB bytes (..., H, W, 3) to normalised floats (..., 3, H, W)."""
    mean, deviation = (
        255 * torch.tensor(values, device=pixels.device).view(3, 1, 1)
        for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
    )
    return (pixels.transpose(-1, -2).transpose(-2, -3).float() - mean) / deviation


def pad_to_batch(images: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Pad (3, H, W) images right and below. Return the batch, and its mask of real pixels."""
    height, width = (max(image.shape[axis] for image in images) for axis in (1, 2))

    def stack(planes: Sequence[Tensor]) -> Tensor:
        return torch.stack(
            [pad(x, (0, width - x.shape[-1], 0, height - x.shape[-2])) for x in planes]
        )

    return stack(images), stack([torch.ones_like(x[0], dtype=torch.bool) for x in images])


def mask_for(features: Tensor, mask: Tensor | None) -> Tensor:
    """Shrink a (B, H, W) mask of pixels, or None for no padding, to a (B, C, h, w) feature map."""
    if mask is None:
        batch, _, height, width = features.shape
        return torch.ones(batch, height, width, dtype=torch.bool, device=features.device)
    return interpolate(mask[:, None].float(), size=features.shape[2:])[:, 0].bool()
