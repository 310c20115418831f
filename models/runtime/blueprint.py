"""What a network tells the runtime, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

Batch = NDArray[Any]
Signature = tuple[tuple[str, tuple[int, ...]], ...]  # each input's type and shape
Ranges = Mapping[str, tuple[float, float]]  # a submodule's name: the extremes of its input

PICTURE_EXAMPLE = ((1, 384, 512, 3),)  # `example_shapes` for a network that takes RGB pictures


class Rounding(NamedTuple):
    """How a network is put into int8."""

    ranges: Ranges
    peak: int  # the integer that each output channel's largest weight becomes


@dataclass(frozen=True)
class Blueprint:
    """How to make a network, and which shortcuts it is known to tolerate.

    The module takes tensors and returns a tensor or a tuple of them, each with the batch as its
    first axis. It must suit `torch.export`: on a CPU it is exported with a batch of one.
    """

    name: str  # shown to the user
    key: str  # all that `build` depends on, such as the weights' hash; its code is watched for you
    build: Callable[[], nn.Module]  # returns the module with its weights loaded
    any_size: bool = False  # one export holds for all input shapes; if not, each is converted anew
    bfloat16: bool = False  # accuracy has been measured in bfloat16
    int8: Ranges | None = None  # likewise in int8 with these ranges; see `quantisation`
    # With `any_size`, the input shapes to export with, in place of the first that come. An export
    # holds only for itself if it meets a feature map with a side of 1, as a tiny image gives.
    example_shapes: tuple[tuple[int, ...], ...] | None = None


class Network(Protocol):
    precision: str  # `float32`, `float16`, `bfloat16`, `int8+float32` or `int8+bfloat16`
    batch_size: int  # how many samples at once keep the hardware busy

    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        """Run on batches of any length from 1, of the types that the module takes.

        Any thread may call this at any time. Outputs are a tuple, even if there is only one.
        """
