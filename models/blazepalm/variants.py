"""The three published shapes of the network."""

from dataclasses import dataclass

WIDTHS = (32, 64, 128, 256, 256)  # channels of each block; the first is at stride 2
STRIDES = (8, 16, 32)  # of the last three blocks, which the decoder returns to
KEYPOINTS = 7  # wrist, the four fingers' knuckles from index to little, and two on the thumb
REGRESSORS = 4 + 2 * KEYPOINTS  # the box's centre and size come first


@dataclass(frozen=True)
class Variant:
    size: int  # pixels on a side of the input that it was trained on
    black: float  # the input value of a black pixel; white is 1
    kernel: int
    depth: int  # modules in a block, besides the one that halves the map
    prelu: bool  # or else ReLU
    bilinear: bool  # upsampling, or else a transposed convolution
    decoder_depth: int  # modules after each upsampling
    anchors: tuple[int, ...]  # in each cell of the maps that have heads, finest first

    @property
    def head_widths(self) -> tuple[int, ...]:
        return WIDTHS[-len(STRIDES) :][: len(self.anchors)]

    @property
    def modules(self) -> int:
        """How many residual modules there are in all."""
        return len(WIDTHS) * (self.depth + 1) - 1 + (len(STRIDES) - 1) * self.decoder_depth


def _of_192_pixels(depth: int) -> Variant:
    return Variant(192, 0, 5, depth, prelu=True, bilinear=True, decoder_depth=2, anchors=(2, 6))


FULL = _of_192_pixels(depth=4)
LITE = _of_192_pixels(depth=3)
ORIGINAL = Variant(256, -1, 3, 7, prelu=False, bilinear=False, decoder_depth=1, anchors=(2, 2, 6))
VARIANTS = (FULL, LITE, ORIGINAL)
