"""From a decoded picture to RGB, also in the colour matrices that FFmpeg's converter refuses."""

from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, VideoReformatter

from resight.common.errors import ResightError
from resight.models.interface import Image

# Colour matrices that FFmpeg's converter refuses, by their codes in ITU-T H.273.
RESERVED = 3
BT2020_CONSTANT_LUMINANCE = 10
DERIVED, DERIVED_CONSTANT_LUMINANCE = 12, 13  # from the primaries: taken as BT.2020's or BT.709's
YCGCO_EXTRA_BITS = {8: 0, 16: 2, 17: 1}  # the reversible kinds store more bits than their RGB has
UNCONVERTED = {11: "SMPTE 2085", 14: "ICtCp", 15: "IPT-C2"}
CONVERTED_HERE = {*YCGCO_EXTRA_BITS, BT2020_CONSTANT_LUMINANCE, DERIVED, DERIVED_CONSTANT_LUMINANCE}

BT709_LUMINANCE = (0.2126, 0.7152, 0.0722)  # the shares of red, green and blue
BT2020_LUMINANCE = (0.2627, 0.6780, 0.0593)


def to_rgb(
    picture: av.VideoFrame, size: tuple[int, int], reformatter: VideoReformatter, name: str
) -> Image:
    is_yuv = len(picture.format.components) >= 3 and not picture.format.is_rgb
    matrix = picture.colorspace if is_yuv else None
    bt2020 = matrix == BT2020_CONSTANT_LUMINANCE or picture.color_primaries == ColorPrimaries.BT2020
    try:
        if matrix in YCGCO_EXTRA_BITS:
            y, cg, co = _planes(picture, size, reformatter)
            return _as_image(y - cg + co, y + cg, y - cg - co)
        if matrix in (BT2020_CONSTANT_LUMINANCE, DERIVED_CONSTANT_LUMINANCE):
            shares = BT2020_LUMINANCE if bt2020 else BT709_LUMINANCE
            return _from_constant_luminance(_planes(picture, size, reformatter), shares)
        stand_in = None
        if matrix == DERIVED:
            stand_in = Colorspace.BT2020 if bt2020 else Colorspace.ITU709
        elif matrix == RESERVED:
            stand_in = Colorspace.DEFAULT
        rgb = reformatter.reformat(picture, *size, "rgb24", src_colorspace=stand_in, threads=1)
        return cast(Image, rgb.to_ndarray())
    except (OSError, av.FFmpegError) as error:
        coding = UNCONVERTED.get(picture.colorspace, picture.format.name)
        raise ResightError(
            f"{name} has its colours in {coding}, which cannot be converted; "
            "encode it as yuv420p with the BT.709 matrix"
        ) from error


def _planes(
    picture: av.VideoFrame, size: tuple[int, int], reformatter: VideoReformatter
) -> list[np.ndarray]:
    """Luma from 0 to 1, and the two colour differences from -0.5 to 0.5, each at `size`."""
    # Given one matrix and one range for both sides, the converter only resizes the planes and
    # shifts their samples up to 16 bits.
    samples = reformatter.reformat(
        picture,
        *size,
        "yuv444p16le",
        src_colorspace=Colorspace.DEFAULT,
        dst_colorspace=Colorspace.DEFAULT,
        src_color_range=ColorRange.MPEG,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    ).to_ndarray()
    luma, *chroma = np.moveaxis(samples, -1, 0).astype(np.float32) / 256  # on the scale of 8 bits
    extra_bits = YCGCO_EXTRA_BITS.get(picture.colorspace, 0)
    if picture.color_range == ColorRange.JPEG:
        levels = 2 ** (picture.format.components[0].bits - extra_bits)
        black, luma_span = 0, 256 * (levels - 1) / levels
        chroma_span = luma_span
    else:
        black, luma_span = 16, 219
        chroma_span = 219 if picture.colorspace in YCGCO_EXTRA_BITS else 224
    if extra_bits:  # reversible YCgCo leaves those bits empty, but stores its differences doubled
        luma, chroma_span = luma * 2**extra_bits, 2 * chroma_span / 2**extra_bits
    return [(luma - black) / luma_span, *((plane - 128) / chroma_span for plane in chroma)]


def _from_constant_luminance(planes: list[np.ndarray], shares: tuple[float, float, float]) -> Image:
    """Luma is the gamma of true luminance here, so green has to be found in linear light."""
    (luma, cb, cr), (red_share, green_share, blue_share) = planes, shares

    def channel(difference: np.ndarray, share: float) -> np.ndarray:
        scale = np.where(difference > 0, 1 - _gamma(share), _gamma(1 - share))
        return luma + 2 * scale * difference

    red, blue = channel(cr, red_share), channel(cb, blue_share)
    green = (_linear(luma) - red_share * _linear(red) - blue_share * _linear(blue)) / green_share
    return _as_image(red, _gamma(green), blue)


def _gamma(light: np.ndarray | float) -> np.ndarray:
    """The transfer curve of BT.709 and BT.2020."""
    return np.where(light < 0.018, 4.5 * light, 1.099 * np.abs(light) ** 0.45 - 0.099)


def _linear(signal: np.ndarray) -> np.ndarray:
    return np.where(signal < 0.081, signal / 4.5, np.abs((signal + 0.099) / 1.099) ** (1 / 0.45))


def _as_image(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> Image:
    return (255 * np.dstack([red, green, blue])).round().clip(0, 255).astype(np.uint8)
