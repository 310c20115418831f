"""Multi-scale deformable attention: a query reads a few points near its reference, on each level.

The sum over points and their four bilinear corners is one `embedding_bag`, which never holds the
sampled values in memory as `grid_sample` must. Every array along the way is (B, Q, K), with the
K = heads * levels * points samples flat, so that the arithmetic runs on long contiguous rows.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models.deformable.pyramid import Pyramid

BORDER = 2  # cells of zeros round each map: room for both neighbours of a point that lies outside


class DeformableAttention(nn.Module):
    def __init__(self, width: int, heads: int, levels: int, points: int) -> None:
        super().__init__()
        self.heads, self.points, self.head_width = heads, points, width // heads
        self.offsets = nn.Linear(width, heads * levels * points * 2)
        self.weights = nn.Linear(width, heads * levels * points)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

        samples = torch.cartesian_prod(*map(torch.arange, (heads, levels, points)))
        self.head, self.level = (nn.Buffer(samples[:, i].clone(), persistent=False) for i in (0, 1))
        self._fan_out(point=samples[:, 2])

    def forward(
        self, queries: Tensor, references: Tensor, cells: Tensor, pyramid: Pyramid
    ) -> Tensor:
        """Let `queries` (B, Q, width) read `cells` (B, cells, width).

        `references` are points (B, Q, 2), or boxes (B, Q, 4) as centre and size, in shares of the
        unpadded image.
        """
        table, first_rows, strides = self._table(cells, pyramid)
        column, right = self._locate(queries, references, pyramid, axis=0)
        row, down = self._locate(queries, references, pyramid, axis=1)
        attention = self._by_head(self.weights(queries)).softmax(-1).view_as(down)

        top_left = first_rows + row * strides + column * self.heads
        steps = (0, self.heads, strides, strides + self.heads)
        upper, lower = attention * (1 - down), attention * down
        shares = (upper * (1 - right), upper * right, lower * (1 - right), lower * right)
        sums = F.embedding_bag(
            torch.cat([self._by_head(top_left + step) for step in steps], dim=1),
            table,
            per_sample_weights=torch.cat([self._by_head(s) for s in shares], dim=1).to(table.dtype),
            mode="sum",
        )
        return self.output(sums.view_as(queries))

    def _table(self, cells: Tensor, pyramid: Pyramid) -> tuple[Tensor, Tensor, Tensor]:
        """Lay the values out with a row for each image, level, bordered cell and head.

        Also return, for each sample, the row of its map's first cell (B, 1, K) and the number of
        rows from a cell to the one below it (K,).
        """
        values = self.value(cells) * pyramid.mask[..., None]
        maps = [F.pad(level, (0, 0, *[BORDER] * 4)).flatten(1, 2) for level in pyramid.maps(values)]

        columns, rows = (pyramid.sizes + 2 * BORDER).unbind(1)
        areas = columns * rows
        # Not `cumsum`: OpenVINO 2026 leaves that on integers to its streams, which race over it.
        first_cells = areas.expand(len(maps), -1).tril(-1).sum(1) + BORDER * (columns + 1)
        images = torch.arange(cells.shape[0], device=cells.device).view(-1, 1, 1)
        return (
            torch.cat(maps, dim=1).view(-1, self.head_width),
            (images * areas.sum() + first_cells[self.level]) * self.heads + self.head,
            columns[self.level] * self.heads,
        )

    def _locate(
        self, queries: Tensor, references: Tensor, pyramid: Pyramid, axis: int
    ) -> tuple[Tensor, Tensor]:
        """Along x or y: the last cell before each sample, and how far beyond it the sample lies."""
        extents = pyramid.extents[:, None, self.level, axis]
        offsets = F.linear(queries, self.offsets.weight[axis::2], self.offsets.bias[axis::2])
        if references.shape[-1] == 4:
            offsets = offsets * references[..., 2 + axis, None] * (extents / (2 * self.points))

        # Whole cells are added as integers: bfloat16 cannot hold a fraction beside 100.
        centres = references[..., axis, None] * extents - 0.5
        offsets = offsets + (centres - centres.floor())
        cell = centres.floor().long() + offsets.floor().long()
        return cell.clamp(min=-BORDER).minimum(extents), offsets - offsets.floor()

    def _by_head(self, samples: Tensor) -> Tensor:
        """(B, Q, K) to (B * Q * heads, levels * points)."""
        return samples.reshape(-1, self.weights.out_features // self.heads)

    @torch.no_grad()
    def _fan_out(self, point: Tensor) -> None:
        """Start training with each head looking its own way, at points one cell apart."""
        angles = self.head * (2 * math.pi / self.heads)
        directions = F.normalize(torch.stack([angles.cos(), angles.sin()], dim=1), p=math.inf)
        self.offsets.bias.copy_((directions * (point[:, None] + 1)).flatten())
        for tensor in (self.offsets.weight, self.weights.weight, self.weights.bias):
            tensor.zero_()
