"""OSNet of any width (Zhou et al., 2019), which tells people apart by their clothes and build.

Attribute names are those of the published checkpoints.
"""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F

from resight.models import weights
from resight.models.detr.images import normalise

GATE_REDUCTION = 16
BOTTLENECK_REDUCTION = 4
FEATURES = 512
# The tensors whose lengths are the channels of the stem and of the three stages.
CHANNEL_TENSORS = ("conv1.bn.weight", *(f"conv{n}.0.conv3.bn.weight" for n in (2, 3, 4)))


def _conv_norm(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs)))


def _conv_norm_relu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return _conv_norm(inputs, outputs, kernel, stride).append(nn.ReLU())


def _lite_3x3(width: int) -> nn.Sequential:
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(width, width, 1, bias=False),
            conv2=nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
            bn=nn.BatchNorm2d(width),
            relu=nn.ReLU(),
        )
    )


class Gate(nn.Module):
    """Weighs each channel of a stream by what the whole stream holds."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = nn.Conv2d(width, width // GATE_REDUCTION, 1)
        self.fc2 = nn.Conv2d(width // GATE_REDUCTION, width, 1)

    def forward(self, stream: Tensor) -> Tensor:
        return stream * self.fc2(F.relu(self.fc1(stream.mean((2, 3), keepdim=True)))).sigmoid()


class OmniScaleBlock(nn.Module):
    """A residual block that mixes four streams, which see 3, 5, 7 and 9 cells across."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        width = outputs // BOTTLENECK_REDUCTION
        self.conv1 = _conv_norm_relu(inputs, width)
        self.conv2a = _lite_3x3(width)
        self.conv2b, self.conv2c, self.conv2d = (
            nn.Sequential(*(_lite_3x3(width) for _ in range(depth))) for depth in (2, 3, 4)
        )
        self.gate = Gate(width)
        self.conv3 = _conv_norm(width, outputs)
        self.downsample = nn.Identity() if inputs == outputs else _conv_norm(inputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.conv1(features)
        streams = (self.conv2a, self.conv2b, self.conv2c, self.conv2d)
        mixed = sum(self.gate(stream(narrow)) for stream in streams)
        return F.relu(self.conv3(mixed) + self.downsample(features))


def _stage(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(OmniScaleBlock(inputs, outputs), OmniScaleBlock(outputs, outputs))


def _transition(width: int) -> nn.Sequential:
    return nn.Sequential(_conv_norm_relu(width, width), nn.AvgPool2d(2))


class OSNet(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        """`channels` are those of the stem and of the three stages: 16, 64, 96, 128 for x0.25."""
        super().__init__()
        stem, first, second, third = channels
        self.conv1 = _conv_norm_relu(3, stem, kernel=7, stride=2).append(nn.MaxPool2d(3, 2, 1))
        self.conv2 = _stage(stem, first).append(_transition(first))
        self.conv3 = _stage(first, second).append(_transition(second))
        self.conv4 = _stage(second, third)
        self.conv5 = _conv_norm_relu(third, third)
        self.fc = nn.Sequential(nn.Linear(third, FEATURES), nn.BatchNorm1d(FEATURES), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        """RGB (B, 256, 128, 3), 0 to 255, to features (B, 512)."""
        features = normalise(images)
        for stage in (self.conv1, self.conv2, self.conv3, self.conv4, self.conv5):
            features = stage(features)
        return self.fc(features.mean((2, 3)))


def load(file: Path) -> OSNet:
    """The classifier, which names the people of the training set, is left out."""
    tensors = weights.renamed(weights.read_tensors(file), {r"^module\.": ""})
    kept = {name: tensor for name, tensor in tensors.items() if not name.startswith("classifier.")}
    if not kept.keys() >= {*CHANNEL_TENSORS}:
        raise weights.DamagedWeights(file, "does not hold the tensors of an OSNet")
    network = OSNet([len(kept[name]) for name in CHANNEL_TENSORS])
    weights.load_strictly(network, kept, file)
    return network.eval()
