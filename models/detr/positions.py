"""The fixed sine encoding of where each cell of a feature map lies."""

import math

import torch
from torch import Tensor

TEMPERATURE = 10_000


def sine_encoding(coordinates: Tensor, channels: int) -> Tensor:
    """Map coordinates (...) from 0 to 1 to (..., channels): sine, cosine, ever more slowly."""
    exponents = torch.arange(0, channels, 2, device=coordinates.device) / channels
    angles = 2 * math.pi * coordinates[..., None] / TEMPERATURE**exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def sine_positions(mask: Tensor, width: int, offset: float = 0.0) -> Tensor:
    """Encode the cells of a (B, H, W) mask, true outside the padding, as (B, H * W, width).

    Rows and columns count from 1 - `offset`, as a share of each image's own unpadded size.
    """
    rows, columns = mask.float().cumsum(1), mask.float().cumsum(2)
    y = (rows - offset) / (rows[:, -1:, :] + 1e-6)
    x = (columns - offset) / (columns[:, :, -1:] + 1e-6)
    encodings = [sine_encoding(y, width // 2), sine_encoding(x, width // 2)]
    return torch.cat(encodings, dim=-1).flatten(1, 2)
