"""How well each embedder tells individuals apart by cosine alone, and how long a crop takes.

    python -m benchmarks.models.embedders ../shared/data/instances

Every individual is remembered by up to three random pictures, and each of the rest is a return.
The same picture is a stranger when its own individual is left out of the memory.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from resight.configs.schema import RuntimeConfig
from resight.models.embedders import load_embedder
from resight.models.interface import Floats
from resight.models.vectors import unit

RUNS = [
    ("dinov2", "dreambooth"),
    ("dinov2", "eth80"),
    ("dinov2", "core50-mini"),
    ("osnet", "market1501"),
    ("stripes", "market1501"),
]
VIEWS = 3
DRAWS = 12
STRANGERS_ACCEPTED = 0.05


def rates(remembered: Floats, returning: Floats, owners: np.ndarray) -> str:
    """Rank-1, and the share recognised at the threshold that accepts 5% of strangers."""
    mean = remembered.mean(0)
    remembered, returning = unit(remembered - mean), unit(returning - mean)
    pictures = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    random = np.random.default_rng(0)
    own, best_other = [], []
    for _ in range(DRAWS):
        views = [random.permutation(rows)[: np.clip(len(rows) - 1, 1, VIEWS)] for rows in pictures]
        returns = np.setdiff1d(np.arange(len(owners)), np.concatenate(views))
        scores = returning[returns] @ unit(np.stack([remembered[rows].sum(0) for rows in views])).T
        is_own = owners[returns, None] == np.arange(len(views))
        own.extend(scores[is_own])
        best_other.extend(scores.max(1, where=~is_own, initial=-1))
    first = np.greater(own, best_other)
    accepted = np.greater(own, np.quantile(best_other, 1 - STRANGERS_ACCEPTED))
    return f"{100 * first.mean():.0f} / {100 * (first & accepted).mean():.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", type=Path)
    instances = parser.parse_args().instances

    print("| embedder | set | as photographed | returning at half brightness | CPU ms a crop |")
    print("| --- | --- | --- | --- | --- |")
    for name, folder in RUNS:
        paths = sorted((instances / folder).rglob("*.jpg"))
        owners = np.unique([str(path.parent) for path in paths], return_inverse=True)[1]
        crops = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]
        embedder = load_embedder(name, RuntimeConfig(device="cpu"))
        dimmed = embedder.embed([crop // 2 for crop in crops])
        start = time.process_time()
        vectors = embedder.embed(crops)
        milliseconds = 1000 * (time.process_time() - start) / len(crops)
        figures = " | ".join(rates(vectors, returning, owners) for returning in (vectors, dimmed))
        print(f"| `{name}` | {folder} | {figures} | {milliseconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
