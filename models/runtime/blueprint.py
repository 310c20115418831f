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


class Rounding(NamedTuple):
    """How a network is put into int8."""

    ranges: Ranges
    peak: int  # the integer that each output channel's largest weight becomes


@dataclass(frozen=True)
class Blueprint:
    """How to make a network, and which shortcuts it is known to tolerate.

    The module takes tensors and returns a tensor or a tuple of them, each with the batch as its
    first axis. It must suit `torch.jit.trace`: on a CPU it is traced on a batch of one.
    """

    name: str  # shown to the user
    key: str  # all that `build` depends on, such as the weights' hash; its code is watched for you
    build: Callable[[], nn.Module]  # returns the module with its weights loaded
    any_size: bool = False  # one trace holds for all input shapes; if not, each is converted anew
    bfloat16: bool = False  # accuracy has been measured in bfloat16
    int8: Ranges | None = None  # likewise in int8 with these ranges; see `quantisation`


class Network(Protocol):
    precision: str  # `float32`, `float16`, `bfloat16`, `int8+float32` or `int8+bfloat16`
    batch_size: int  # how many samples at once keep the hardware busy

    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        """Run on batches of any length from 1, of the types that the module takes.

        Any thread may call this at any time. Outputs are a tuple, even if there is only one.
        """
