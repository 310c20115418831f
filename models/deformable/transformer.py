"""DETR's layers, with deformable attention wherever they read the image."""

from torch import Tensor, nn

from resight.models.deformable.attention import DeformableAttention
from resight.models.deformable.config import StackConfig
from resight.models.deformable.pyramid import Pyramid
from resight.models.detr.transformer import Attention, Perceptron


class EncoderLayer(nn.Module):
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


class DecoderLayer(nn.Module):
    """The queries attend to each other, then each reads the cells around its reference."""

    def __init__(self, width: int, levels: int, stack: StackConfig) -> None:
        super().__init__()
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
        queries = self.self_attention_norm(queries + self.self_attention(placed, placed, queries))
        seen = self.cross_attention(queries + positions, references, cells, pyramid)
        queries = self.cross_attention_norm(queries + seen)
        return self.feed_forward_norm(queries + self.feed_forward(queries))
