"""DETR's layers, with deformable attention wherever they read the image."""

import torch
from torch import Tensor, nn

from resight.models.deformable.attention import DeformableAttention
from resight.models.deformable.config import StackConfig
from resight.models.deformable.pyramid import Pyramid
from resight.models.detr.transformer import Attention, Perceptron

OVERLAP_GAIN = 8.0  # attention logits for a whole overlap, in the keenest head, at the start


class DeformableEncoderLayer(nn.Module):
    """Each cell reads the cells around its own centre, on every level."""

    def __init__(self, width: int, levels: int, stack: StackConfig) -> None:
        super().__init__()
        self.self_attention = DeformableAttention(width, stack.heads, levels, stack.points)
        self.self_attention_norm = nn.LayerNorm(width)
        self.feed_forward = Perceptron(width, stack.hidden_width, width)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(
        self, cells: Tensor, positions: Tensor, centres: Tensor, pyramid: Pyramid
    ) -> Tensor:
        seen = self.self_attention(cells + positions, centres, cells, pyramid)
        cells = self.self_attention_norm(cells + seen)
        return self.feed_forward_norm(cells + self.feed_forward(cells))


class OverlapBias(nn.Module):
    """Draws a query's attention to the others whose boxes it overlaps, by a gain for each head.

    From positions alone, queries take long to learn which of them are duplicates.
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.gains = nn.Parameter(torch.linspace(OVERLAP_GAIN, 0, heads).view(-1, 1, 1))

    def forward(self, boxes: Tensor) -> Tensor:
        """Boxes (B, Q, 4), as centre and size, to logits (B, heads, Q, Q)."""
        centres, sizes = boxes.chunk(2, dim=2)
        low, high, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(2)
        sides = high[:, None].minimum(high[:, :, None]) - low[:, None].maximum(low[:, :, None])
        shared = sides.clamp(min=0).prod(3)
        overlaps = shared / (areas[:, None] + areas[:, :, None] - shared).clamp(min=1e-8)
        others = 1 - torch.eye(boxes.shape[1], device=boxes.device)
        return self.gains * (overlaps * others)[:, None]


class DeformableDecoderLayer(nn.Module):
    """The queries attend to each other, then each reads the cells around its reference."""

    def __init__(self, width: int, levels: int, stack: StackConfig, overlap_bias: bool) -> None:
        super().__init__()
        self.overlap_bias = OverlapBias(stack.heads) if overlap_bias else None
        self.self_attention = Attention(width, stack.heads)
        self.self_attention_norm = nn.LayerNorm(width)
        self.cross_attention = DeformableAttention(width, stack.heads, levels, stack.points)
        self.cross_attention_norm = nn.LayerNorm(width)
        self.feed_forward = Perceptron(width, stack.hidden_width, width)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(
        self,
        queries: Tensor,
        positions: Tensor,
        references: Tensor,
        cells: Tensor,
        pyramid: Pyramid,
    ) -> Tensor:
        placed = queries + positions
        bias = self.overlap_bias(references) if self.overlap_bias else None
        heard = self.self_attention(placed, placed, queries, bias)
        queries = self.self_attention_norm(queries + heard)
        seen = self.cross_attention(queries + positions, references, cells, pyramid)
        queries = self.cross_attention_norm(queries + seen)
        return self.feed_forward_norm(queries + self.feed_forward(queries))
