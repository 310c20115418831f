"""Read a photo, or one frame of a folder."""

import warnings
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from resight.common.errors import ResightError
from resight.models.interface import Image
from resight.pipeline.sources.source import SIZE_LIMIT, check_size

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"}


def read_image(path: Path) -> Image:
    """Return the picture in RGB, turned upright as its EXIF tag asks."""
    try:
        # Pillow warns of large pictures too, but ours is the lower limit.
        with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
            opened = PIL.Image.open(path, formats=FORMATS)
        with opened as picture:
            check_size(path, *picture.size)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            return _to_rgb(picture)
    except PIL.Image.DecompressionBombError as error:
        raise ResightError(f"{path} is over {SIZE_LIMIT}") from error
    except (OSError, SyntaxError, ValueError) as error:
        if reason := getattr(error, "strerror", None):
            raise ResightError(f"cannot read {path}: {reason}; check the path") from error
        raise ResightError(
            f"{path} is damaged or is not a picture; use one of {', '.join(FORMATS)}"
        ) from error


def _to_rgb(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
