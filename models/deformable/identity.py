"""The identity head: from a query to an embedding that tells which individual it has found.

A decoder's query keeps what a thing is and where, and loses its colours. So the head reads those
afresh, at a grid of points in the query's box. The query says which points are on its thing.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ROWS, COLUMNS = 24, 12  # of points in a box
STRIPES = 6
CODES = 48  # learned kinds of colour and grain, counted in each stripe
KEY_WIDTH = 8
LENGTH = 128  # of an embedding
SPREAD = 0.2  # of the box's width; attention starts as a bell this wide
# Colours are read as logarithms, which spreads dark clothes out and leaves hue alone in any light.
BLACK, GREY = 10, 75  # pixel values: added before the logarithm, and where it is 0
# From those to lightness, red against green and yellow against blue. The last two are faint.
OPPONENTS = ((0.5, 0.5, 0.5), (4.5, -4.5, 0), (2.25, 2.25, -4.5))
SHARPNESS = 6  # times the usual initial weights, so that each point starts with few codes


class IdentityHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        rows, columns = ((torch.arange(count) + 0.5) / count - 0.5 for count in (ROWS, COLUMNS))
        grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2)
        self.grid = nn.Buffer(grid, persistent=False)
        self.opponents = nn.Buffer(torch.tensor(OPPONENTS)[..., None, None], persistent=False)
        self.prior = nn.Parameter(-0.5 * (grid[..., 0] / SPREAD) ** 2)
        self.keys = _point_network(16, KEY_WIDTH)
        self.question = nn.Linear(width, KEY_WIDTH)
        self.codes = _point_network(32, CODES)
        self.embed = nn.Linear(STRIPES * CODES, LENGTH, bias=False)
        with torch.no_grad():
            self.codes.get_parameter("2.weight").mul_(SHARPNESS)
            self.embed.weight -= self.embed.weight.mean(1, keepdim=True)  # drop what all share

    def forward(self, pixels: Tensor, boxes: Tensor, queries: Tensor) -> Tensor:
        """RGB bytes (B, H, W, 3), boxes (B, Q, 4) and queries to (B, Q, LENGTH)."""
        points = self.sample(pixels, boxes)
        embeddings = self.describe(points, self.attend(points, queries.flatten(0, 1)))
        return embeddings.view(boxes.shape[0], -1, LENGTH)

    def sample(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """The colours in each box: (B * Q, 3, ROWS, COLUMNS)."""
        centres, sizes = boxes[:, :, None, None].chunk(2, dim=4)
        places = 2 * (centres + sizes * self.grid).flatten(1, 2) - 1
        images = pixels.permute(0, 3, 1, 2).float()
        colours = F.grid_sample(images, places, padding_mode="border", align_corners=False)
        points = colours.unflatten(2, (-1, ROWS)).transpose(1, 2).flatten(0, 1)
        return F.conv2d(((points + BLACK) / GREY).log(), self.opponents)

    def attend(self, points: Tensor, queries: Tensor) -> Tensor:
        """Each point's share of its stripe, as (N, STRIPES, points), for queries (N, width)."""
        answers = (self.keys(points) * self.question(queries)[..., None, None]).mean(1)
        return (self.prior + answers).view(-1, STRIPES, ROWS // STRIPES * COLUMNS).softmax(2)

    def describe(self, points: Tensor, attention: Tensor) -> Tensor:
        """(N, LENGTH), of unit length, from a histogram of codes for each stripe."""
        codes = self.codes(points).permute(0, 2, 3, 1).softmax(3)
        counts = attention[:, :, None] @ codes.reshape(-1, *attention.shape[1:], CODES)
        return F.normalize(self.embed((counts.flatten(1) + 1e-4).sqrt()), dim=1)


def _point_network(hidden_width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(3, hidden_width, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden_width, outputs, 1)
    )
