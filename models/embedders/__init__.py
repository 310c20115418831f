"""Embedders: from a crop to a vector that tells one individual from another."""

from typing import Literal

from resight.configs.schema import RuntimeConfig
from resight.models.embedders.base import find_dinov2
from resight.models.embedders.people import OsnetEmbedder, StripesEmbedder, find_osnet
from resight.models.embedders.things import Dinov2Embedder
from resight.models.interface import Embedder

__all__ = ["load_embedder"]


def load_embedder(name: Literal["dinov2", "osnet", "stripes"], runtime: RuntimeConfig) -> Embedder:
    """Raise `MissingWeights` if the embedder's weights are not here and cannot be fetched."""
    if name == "osnet":
        return OsnetEmbedder(find_osnet(), runtime)
    if name == "stripes":
        return StripesEmbedder(find_dinov2(), runtime)
    return Dinov2Embedder(find_dinov2(), runtime)
