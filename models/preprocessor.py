"""How a checkpoint's preprocessor_config.json shapes the network's input. This needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, PositiveInt

from resight.models import weights


class Shape(NamedTuple):
    width: int
    height: int

    def scaled(self, factor: float) -> Shape:
        return Shape(*(max(1, round(side * factor)) for side in self))


@dataclass(frozen=True)
class InputLayout:
    """A frame is resized within `bounds`, and then padded right and below to fill any `canvas`."""

    bounds: Shape
    stretch: bool = False  # fill the bounds, whatever the frame's aspect
    shorter_side: int | None = None  # at most
    canvas: Shape | None = None
    fill: tuple[int, ...] = (0, 0, 0)  # the padding's RGB

    def picture(self, frame: Shape) -> Shape:
        """The shape that a frame is resized to."""
        if self.stretch:
            return self.bounds
        scale = min(self.bounds.width / frame.width, self.bounds.height / frame.height)
        return frame.scaled(min(scale, (self.shorter_side or np.inf) / min(frame)))

    def at_size(self, size: int) -> Self:
        """The same proportions, with `size` pixels on the shorter side of the input."""
        factor = size / min(self.canvas or self.bounds)
        return replace(
            self,
            bounds=self.bounds.scaled(factor),
            shorter_side=self.shorter_side and round(self.shorter_side * factor),
            canvas=self.canvas and self.canvas.scaled(factor),
        )


class _Size(BaseModel, frozen=True):
    height: PositiveInt | None = None
    width: PositiveInt | None = None
    max_height: PositiveInt | None = None
    max_width: PositiveInt | None = None
    shortest_edge: PositiveInt | None = None
    longest_edge: PositiveInt | None = None

    @property
    def exact(self) -> Shape | None:
        return Shape(self.width, self.height) if self.width and self.height else None

    @property
    def largest(self) -> Shape | None:
        width, height = self.max_width or self.longest_edge, self.max_height or self.longest_edge
        return Shape(width, height) if width and height else None


def _with_keys(size: Any) -> Any:
    """Older files give a size as one number, or as a pair."""
    if isinstance(size, list | tuple):
        return dict(zip(("height", "width"), size, strict=True))
    return {"shortest_edge": size} if isinstance(size, int) else size or {}


class Preprocessor(BaseModel, frozen=True):
    """The settings of a transformers image processor that bear on shape, with DETR's defaults."""

    do_resize: bool | None = True
    size: Annotated[_Size, BeforeValidator(_with_keys)] = _Size()
    do_pad: bool | None = True
    pad_size: Annotated[_Size, BeforeValidator(_with_keys)] = _Size()
    do_rescale: bool | None = True
    rescale_factor: float = 1 / 255
    do_normalize: bool | None = True
    image_mean: float | tuple[float, float, float] | None = (0.485, 0.456, 0.406)

    def layout(self) -> InputLayout | None:
        """None if the network learned from inputs of many sizes, so that any will do."""
        size, canvas = self.size, self.pad_size.exact if self.do_pad else None
        if canvas is None:
            bounds = size.exact or (None if size.shortest_edge else size.largest)
            return bounds and InputLayout(bounds, stretch=bool(size.exact))
        size = size if self.do_resize else _Size()
        bounds = Shape(*map(min, canvas, size.exact or size.largest or canvas, strict=True))
        return InputLayout(bounds, bool(size.exact), size.shortest_edge, canvas, self._fill())

    def _fill(self) -> tuple[int, ...]:
        """transformers pads with zeros after normalising, and these bytes come nearest to that."""
        mean = self.image_mean if self.do_normalize and self.image_mean else 0
        levels = np.broadcast_to(mean, 3) / (self.rescale_factor if self.do_rescale else 1)
        return tuple(round(level) for level in levels)


def read_layout(folder: Path, size: int | None) -> InputLayout | None:
    """For a built-in network, which runs at any `size`. Its folder need not hold the file."""
    file = folder / weights.PREPROCESSOR
    if not file.is_file():
        return None
    with weights.reading(file):
        layout = Preprocessor.model_validate_json(file.read_bytes()).layout()
    return layout.at_size(size) if layout and size else layout
