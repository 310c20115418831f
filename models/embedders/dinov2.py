"""DINOv2's vision transformer (Oquab et al., 2023), at its small size."""

from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models import weights
from resight.models.detr.images import normalise
from resight.models.embedders.base import DINOV2_PATCH

WIDTH = 384
HEADS = 6
DEPTH = 12
TRAINED_GRID = 37  # patches on a side of the learned positions


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.scale1 = nn.Parameter(torch.ones(WIDTH))
        self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)
        self.scale2 = nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.heads(tokens)
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.scale1 * self.output(attended.transpose(1, 2).flatten(2))
        return tokens + self.scale2 * self.fc2(F.gelu(self.fc1(self.norm2(tokens))))

    def heads(self, tokens: Tensor) -> list[Tensor]:
        """Queries, keys and values, each (B, heads, tokens, width / heads)."""
        tokens = self.norm1(tokens)
        return [
            project(tokens).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        ]


class Dinov2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, DINOV2_PATCH, stride=DINOV2_PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, 1 + TRAINED_GRID**2, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))
        self.norm = nn.LayerNorm(WIDTH, eps=1e-6)

    def forward(self, images: Tensor, depth: int = DEPTH) -> list[Tensor]:
        """From RGB (B, H, W, 3), 0 to 255, the tokens after 0 to `depth` blocks.

        Each is (B, 1 + patches, width), with the class token first.
        """
        tokens = [self._tokenise(images)]
        for block in self.blocks[:depth]:
            tokens.append(block(tokens[-1]))
        return tokens

    def class_attention(self, tokens: list[Tensor], block: int) -> Tensor:
        """(B, heads, patches): where the class token looks in `block`, counted from 1."""
        query, key, _ = cast(Block, self.blocks[block - 1]).heads(tokens[block - 1])
        logits = query[:, :, :1] @ key[:, :, 1:].transpose(-1, -2) / (WIDTH // HEADS) ** 0.5
        return logits[:, :, 0].softmax(-1)

    def _tokenise(self, images: Tensor) -> Tensor:
        patches = self.patches(normalise(images))
        grid = self.positions[:, 1:].transpose(-1, -2).unflatten(2, (TRAINED_GRID, TRAINED_GRID))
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
    r"layer_(scale\d)\.lambda1": r"\1",
}


def load(file: Path) -> Dinov2:
    tensors = weights.read_tensors(file)
    tensors.pop("embeddings.mask_token", None)  # used in training alone
    network = Dinov2()
    weights.load_strictly(network, weights.renamed(tensors, _TENSOR_NAMES), file)
    return network.eval()
