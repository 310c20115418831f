"""Colour histograms in Lab space."""

from dataclasses import dataclass

import cv2
import numpy as np

from resight.models.interface import Floats

Range = tuple[float, float]


@dataclass(frozen=True)
class Palette:
    """A grid of bins over Lab space. A pixel is shared among the bins around it."""

    lightness_bins: int
    lightness_range: Range  # L*
    chroma_bins: int  # along each of a* and b*
    chroma_range: Range
    grey_radius: float  # of a* and b*; bins widen beyond it, since most things are nearly grey
    power: float  # under 1, so that a small patch of colour counts beside a large one

    def histograms(self, pixels: Floats, weights: Floats) -> Floats:
        """RGB `pixels` (..., P, 3) from 0 to 255, with `weights` (..., P), to (..., bins)."""
        row = cv2.cvtColor(pixels.reshape(1, -1, 3) / 255, cv2.COLOR_RGB2Lab)
        lab = np.asarray(row, np.float32).reshape(pixels.shape)
        lightness = _shares(lab[..., 0], self.lightness_range, self.lightness_bins)
        low, high = np.arcsinh(np.divide(self.chroma_range, self.grey_radius)).tolist()
        a, b = (
            _shares(np.arcsinh(lab[..., axis] / self.grey_radius), (low, high), self.chroma_bins)
            for axis in (1, 2)
        )
        chroma = (a[..., :, None] * b[..., None, :]).reshape(*pixels.shape[:-1], -1)
        counts = (lightness * weights[..., None]).mT @ chroma
        return np.power(counts, self.power).reshape(*pixels.shape[:-2], -1)


def _shares(values: Floats, centres: Range, bins: int) -> Floats:
    """(...,) to (..., bins): each value split between the two nearest of evenly spaced bins."""
    first, last = centres
    position = ((values - first) / (last - first)).clip(0, 1) * (bins - 1)
    return (1 - np.abs(position[..., None] - np.arange(bins, dtype=np.float32))).clip(min=0)
