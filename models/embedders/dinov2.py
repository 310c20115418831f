"""DINOv2's vision transformer (Oquab et al., 2023), at any of its sizes."""

import math
from pathlib import Path
from typing import cast

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models import weights
from resight.models.detr.images import normalise
from resight.models.embedders.base import DINOV2_PATCH


class Dinov2Config(BaseModel):
    """The keys of a config.json that tell the sizes apart, with the defaults of transformers."""

    hidden_size: int = 768
    num_attention_heads: int = 12
    num_hidden_layers: int = 12
    mlp_ratio: float = 4
    use_swiglu_ffn: bool = False  # as the giant does
    image_size: int = 224  # pixels on a side, for which the positions were learned


class Block(nn.Module):
    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        width, self.gated = config.hidden_size, config.use_swiglu_ffn
        hidden = int(width * config.mlp_ratio)
        if self.gated:  # two thirds, rounded up to a multiple of 8, keeps the count of parameters
            hidden = 8 * math.ceil(2 * hidden // 3 / 8)
        self.head_count = config.num_attention_heads
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.scale1 = nn.Parameter(torch.ones(width))
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = nn.Linear(width, 2 * hidden if self.gated else hidden)
        self.fc2 = nn.Linear(hidden, width)
        self.scale2 = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.heads(tokens)
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.scale1 * self.output(attended.transpose(1, 2).flatten(2))
        return tokens + self.scale2 * self.fc2(self._activate(self.fc1(self.norm2(tokens))))

    def heads(self, tokens: Tensor) -> list[Tensor]:
        """Queries, keys and values, each (B, heads, tokens, width / heads)."""
        tokens = self.norm1(tokens)
        return [
            project(tokens).unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        ]

    def _activate(self, hidden: Tensor) -> Tensor:
        if not self.gated:
            return F.gelu(hidden)
        gate, value = hidden.chunk(2, dim=-1)
        return F.silu(gate) * value


class Dinov2(nn.Module):
    def __init__(self, config: Dinov2Config) -> None:
        super().__init__()
        width, self.grid = config.hidden_size, config.image_size // DINOV2_PATCH
        self.patches = nn.Conv2d(3, width, DINOV2_PATCH, stride=DINOV2_PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, 1 + self.grid**2, width))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.width, self.head_width = width, width // config.num_attention_heads

    def forward(self, images: Tensor, depth: int | None = None) -> list[Tensor]:
        """From RGB (B, H, W, 3), 0 to 255, the tokens after 0 to `depth` blocks, or to all.

        Each is (B, 1 + patches, width), with the class token first.
        """
        tokens = [self._tokenise(images)]
        for block in self.blocks[:depth]:
            tokens.append(block(tokens[-1]))
        return tokens

    def class_attention(self, tokens: list[Tensor], block: int) -> Tensor:
        """(B, heads, patches): where the class token looks in `block`, counted from 1."""
        query, key, _ = cast(Block, self.blocks[block - 1]).heads(tokens[block - 1])
        logits = query[:, :, :1] @ key[:, :, 1:].transpose(-1, -2) / self.head_width**0.5
        return logits[:, :, 0].softmax(-1)

    def _tokenise(self, images: Tensor) -> Tensor:
        patches = self.patches(normalise(images))
        grid = self.positions[:, 1:].transpose(-1, -2).unflatten(2, (self.grid, self.grid))
        patches = patches + F.interpolate(grid, patches.shape[2:], mode="bicubic")
        class_token = (self.class_token + self.positions[:, :1]).expand(images.shape[0], -1, -1)
        return torch.cat([class_token, patches.flatten(2).transpose(-1, -2)], dim=1)


# From the published tensors' names to ours, applied in order.
_TENSOR_NAMES = {
    r"^embeddings\.cls_token": "class_token",
    r"^embeddings\.position_embeddings": "positions",
    r"^embeddings\.patch_embeddings\.projection": "patches",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"attention\.attention\.|attention\.(?=output)|dense\.|mlp\.": "",
    r"weights_in": "fc1",
    r"weights_out": "fc2",
    r"layer_(scale\d)\.lambda1": r"\1",
}


def load(file: Path) -> Dinov2:
    tensors = weights.read_tensors(file)
    tensors.pop("embeddings.mask_token", None)  # used in training alone
    with weights.reading(file.with_name(weights.CONFIG)):
        network = Dinov2(Dinov2Config(**weights.read_config(file.parent)))
    weights.load_strictly(network, weights.renamed(tensors, _TENSOR_NAMES), file)
    return network.eval()
