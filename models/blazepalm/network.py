"""The network: an encoder of depthwise-separable residual modules, a decoder and 1x1 heads."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models import weights
from resight.models.blazepalm.checkpoint import TfliteCheckpoint
from resight.models.blazepalm.variants import REGRESSORS, STRIDES, WIDTHS, Variant


class BlazePalm(nn.Module):
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.black = variant.black
        stem = nn.Sequential(
            HalvingConv(3, WIDTHS[0], variant.kernel), _activation(variant, WIDTHS[0])
        )
        entries = [stem, *(Residual(variant, *widths, halve=True) for widths in pairwise(WIDTHS))]
        self.encoder = nn.ModuleList(
            nn.Sequential(entry, *_residuals(variant, width, variant.depth))
            for entry, width in zip(entries, WIDTHS, strict=True)
        )
        self.decoder = nn.ModuleList(
            Upsampling(variant, *widths) for widths in pairwise(WIDTHS[::-1][: len(STRIDES)])
        )
        levels = list(zip(variant.head_widths, variant.anchors, strict=True))
        self.score_heads = nn.ModuleList(nn.Conv2d(width, n, 1) for width, n in levels)
        self.box_heads = nn.ModuleList(nn.Conv2d(width, n * REGRESSORS, 1) for width, n in levels)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Take RGB (B, H, W, 3) from 0 to 255, with sides that are multiples of 32.

        Return logits (B, anchors), regressors (B, anchors, 18), and then the feature map
        (B, C, h, w) under each head, finest first.
        """
        x = pixels.permute(0, 3, 1, 2).float() * ((1 - self.black) / 255) + self.black
        skips = []
        for block in self.encoder:
            x = block(x)
            skips.append(x)
        maps = [skips.pop()]
        for step in self.decoder:
            maps.insert(0, step(maps[0], skips.pop()))
        maps = maps[: len(self.score_heads)]
        logits = _by_anchor(self.score_heads, maps)
        regressors = _by_anchor(self.box_heads, maps).unflatten(1, (-1, REGRESSORS))
        return logits, regressors, *maps


class HalvingConv(nn.Conv2d):
    """Stride 2 with TensorFlow's "same" padding, whose odd pixel goes right and below."""

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride=2, groups=groups)
        self.margins = (kernel // 2 - 1, kernel // 2) * 2

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.pad(x, self.margins))


class Residual(nn.Module):
    def __init__(self, variant: Variant, inputs: int, outputs: int, halve: bool = False) -> None:
        super().__init__()
        kernel = variant.kernel
        self.depthwise = (
            HalvingConv(inputs, inputs, kernel, groups=inputs)
            if halve
            else nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs)
        )
        self.pointwise = nn.Conv2d(inputs, outputs, 1)
        self.activation = _activation(variant, outputs)
        self.shortcut = nn.Sequential()
        if halve:
            self.shortcut.append(nn.MaxPool2d(2))
        if outputs > inputs:
            self.shortcut.append(nn.ZeroPad3d((0, 0, 0, 0, 0, outputs - inputs)))  # channels

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.pointwise(self.depthwise(x)) + self.shortcut(x))


class Upsampling(nn.Module):
    def __init__(self, variant: Variant, inputs: int, outputs: int) -> None:
        super().__init__()
        doubling = (
            [nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(inputs, outputs, 1)]
            if variant.bilinear
            else [nn.ConvTranspose2d(inputs, outputs, 2, stride=2)]
        )
        self.enlarge = nn.Sequential(*doubling, _activation(variant, outputs))
        self.refine = nn.Sequential(*_residuals(variant, outputs, variant.decoder_depth))

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.refine(self.enlarge(coarse) + skip)


def load_blazepalm(file: Path) -> BlazePalm:
    checkpoint = TfliteCheckpoint(file)
    network = BlazePalm(checkpoint.variant)
    # The file's tensors have no dependable names, but come in the order in which they are used.
    tensors = zip(network.state_dict(), map(torch.from_numpy, checkpoint.tensors()), strict=True)
    with weights.reading(file):
        weights.load_strictly(network, dict(tensors), file)
    return network.eval()


def _activation(variant: Variant, channels: int) -> nn.Module:
    return nn.PReLU(channels) if variant.prelu else nn.ReLU()


def _residuals(variant: Variant, channels: int, count: int) -> list[Residual]:
    return [Residual(variant, channels, channels) for _ in range(count)]


def _by_anchor(heads: nn.ModuleList, maps: list[Tensor]) -> Tensor:
    """Lay the heads' outputs out by map, then row, column and channel."""
    outputs = (head(features) for head, features in zip(heads, maps, strict=True))
    return torch.cat([output.permute(0, 2, 3, 1).flatten(1) for output in outputs], dim=1)
