"""DETR's encoder and decoder layers. Tokens are (B, N, width); masks are true outside padding."""

from itertools import pairwise, starmap

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class Attention(nn.Module):
    """Multi-head attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """`mask` is (B, keys), or else (B, heads, queries, keys) to add to the logits."""
        attended = scaled_dot_product_attention(
            self._split(self.query(queries)),
            self._split(self.key(keys)),
            self._split(self.value(values)),
            mask[:, None, None, :] if mask is not None and mask.ndim == 2 else mask,
        )
        return self.output(attended.transpose(1, 2).flatten(2))

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(2, (self.heads, self.head_width)).transpose(1, 2)


class Perceptron(nn.Module):
    """Linear layers of the given widths, with ReLU between them."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(starmap(nn.Linear, pairwise(widths)))

    def forward(self, tokens: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            tokens = layer(tokens).relu()
        return last(tokens)


class EncoderLayer(nn.Module):
    """The image's cells attend to each other. Positions steer attention, but are not values."""

    def __init__(self, width: int, heads: int, hidden_width: int) -> None:
        super().__init__()
        self.self_attention = Attention(width, heads)
        self.self_attention_norm = nn.LayerNorm(width)
        self.feed_forward = Perceptron(width, hidden_width, width)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(self, cells: Tensor, positions: Tensor, mask: Tensor | None) -> Tensor:
        placed = cells + positions
        cells = self.self_attention_norm(cells + self.self_attention(placed, placed, cells, mask))
        return self.feed_forward_norm(cells + self.feed_forward(cells))


class DecoderLayer(nn.Module):
    """The queries attend to each other, which rules out duplicates, and then to the image."""

    def __init__(self, width: int, heads: int, hidden_width: int) -> None:
        super().__init__()
        self.self_attention = Attention(width, heads)
        self.self_attention_norm = nn.LayerNorm(width)
        self.cross_attention = Attention(width, heads)
        self.cross_attention_norm = nn.LayerNorm(width)
        self.feed_forward = Perceptron(width, hidden_width, width)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(
        self,
        queries: Tensor,
        query_positions: Tensor,
        cells: Tensor,
        placed_cells: Tensor,
        mask: Tensor | None,
    ) -> Tensor:
        placed = queries + query_positions
        queries = self.self_attention_norm(queries + self.self_attention(placed, placed, queries))
        seen = self.cross_attention(queries + query_positions, placed_cells, cells, mask)
        queries = self.cross_attention_norm(queries + seen)
        return self.feed_forward_norm(queries + self.feed_forward(queries))
