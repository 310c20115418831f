"""Embedders: from a crop to a vector that tells one individual from another."""

from resight.configs.schema import CropEmbedderName, EmbedderWeights, RuntimeConfig
from resight.models.embedders.base import DINOV2, find_dinov2
from resight.models.embedders.people import OSNET, OsnetEmbedder, StripesEmbedder, find_osnet
from resight.models.embedders.things import Dinov2Embedder
from resight.models.interface import Embedder

__all__ = ["load_embedder", "with_weights"]


def load_embedder(choice: CropEmbedderName | EmbedderWeights, runtime: RuntimeConfig) -> Embedder:
    """Raise `MissingWeights` if the embedder's weights are not here and cannot be fetched."""
    choice = with_weights(choice)
    if choice.name == "osnet":
        return OsnetEmbedder(find_osnet(choice.weights), runtime)
    kind = StripesEmbedder if choice.name == "stripes" else Dinov2Embedder
    return kind(find_dinov2(choice.weights), runtime)


def with_weights(choice: CropEmbedderName | EmbedderWeights) -> EmbedderWeights:
    """An embedder that is chosen by name alone has its usual weights."""
    if isinstance(choice, EmbedderWeights):
        return choice
    return EmbedderWeights(name=choice, weights=OSNET if choice == "osnet" else DINOV2)
