"""The ResNet backbone of the DETR family (He et al., 2016), with frozen batch norm."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from torch import Tensor, nn
from torchvision.models import resnet
from torchvision.ops import FrozenBatchNorm2d

from resight.common.errors import ResightError

# For `weights.renamed`: from transformers' own ResNet to the names of timm and torchvision.
TENSOR_NAMES = {
    r"embedder\.embedder\.convolution": "conv1",
    r"embedder\.embedder\.normalization": "bn1",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
    **{rf"encoder\.stages\.{i}\.layers": f"layer{i + 1}" for i in range(4)},
    **{rf"layer\.{i}\.convolution": f"conv{i + 1}" for i in range(3)},
    **{rf"layer\.{i}\.normalization": f"bn{i + 1}" for i in range(3)},
}

# Whether the blocks are bottlenecks, and how many each stage has.
_LAYOUTS = {
    "resnet18": (False, (2, 2, 2, 2)),
    "resnet34": (False, (3, 4, 6, 3)),
    "resnet50": (True, (3, 4, 6, 3)),
    "resnet101": (True, (3, 4, 23, 3)),
    "resnet152": (True, (3, 8, 36, 3)),
}
_WIDTHS = (64, 128, 256, 512)


class ResNet(nn.Module):
    """Returns the feature maps of `stages`, numbered 1 to 4, whose strides are 4, 8, 16 and 32.

    `dilated` keeps stage 4 at stride 16 (the paper's DC5). `channels` has each returned map's.
    """

    def __init__(
        self,
        bottleneck: bool = True,
        depths: Sequence[int] = (3, 4, 6, 3),
        stages: Sequence[int] = (4,),
        dilated: bool = False,
    ) -> None:
        super().__init__()
        block = resnet.Bottleneck if bottleneck else resnet.BasicBlock
        classifier = resnet.ResNet(
            block,
            list(depths),
            replace_stride_with_dilation=[False, False, dilated],
            norm_layer=FrozenBatchNorm2d,
        )
        self.conv1, self.bn1, self.maxpool = classifier.conv1, classifier.bn1, classifier.maxpool
        self._layers = [f"layer{stage}" for stage in range(1, max(stages) + 1)]
        for name in self._layers:
            self.add_module(name, classifier.get_submodule(name))
        self.stages = tuple(stages)
        self.channels = tuple(_WIDTHS[stage - 1] * block.expansion for stage in stages)

    @classmethod
    def from_config(cls, config: Mapping[str, Any], stages: Sequence[int] = (4,)) -> Self:
        """Build the backbone that a detector's config.json (transformers 4 or 5) describes."""
        backbone = config.get("backbone_config") or {}
        if backbone.get("model_type") == "resnet":
            bottleneck = backbone.get("layer_type", "bottleneck") == "bottleneck"
            return cls(bottleneck, backbone.get("depths", (3, 4, 6, 3)), stages)
        name = (
            backbone.get("backbone") or backbone.get("model_type") or config.get("backbone")
        ) or "resnet50"
        layout = _LAYOUTS.get(name.rpartition("/")[2].partition(".")[0].replace("-", ""))
        if layout is None:
            raise ResightError(f"the backbone {name} is unknown: use one of {', '.join(_LAYOUTS)}")
        dilated = bool(config.get("dilation")) or backbone.get("output_stride") == 16
        return cls(*layout, stages, dilated)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map normalised images (B, 3, H, W) to one (B, C, H / stride, W / stride) a stage."""
        maps = [self.maxpool(self.bn1(self.conv1(images)).relu())]
        for name in self._layers:
            maps.append(self.get_submodule(name)(maps[-1]))
        return [maps[stage] for stage in self.stages]
