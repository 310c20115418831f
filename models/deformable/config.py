"""The sizes and variants of Deformable DETR. The defaults are the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class StackConfig:
    """The encoder, or the decoder."""

    layers: int = 6
    heads: int = 8
    points: int = 4  # that each head samples on each level
    hidden_width: int = 1024


@dataclass(frozen=True)
class DeformableConfig:
    classes: int
    queries: int = 300
    width: int = 256
    levels: int = 4  # those beyond the backbone's maps are made by halving its last
    encoder: StackConfig = StackConfig()
    decoder: StackConfig = StackConfig()
    box_refinement: bool = False  # each decoder layer looks within the box of the one before
    two_stage: bool = False  # the encoder proposes the queries; needs `box_refinement`
    # The rest is not in the paper. The first two let two stages converge in minutes.
    cell_queries: bool = False  # a query starts as the cell that proposed it, not as its box alone
    overlap_bias: bool = False  # queries attend to those that they overlap: their duplicates
    identity_head: bool = False  # the query embeddings tell individuals apart

    @classmethod
    def from_transformers(cls, config: Mapping[str, Any], classes: int) -> Self:
        """Read the contents of a config.json."""
        encoder, decoder = (
            StackConfig(
                layers=config[f"{stack}_layers"],
                heads=config[f"{stack}_attention_heads"],
                points=config[f"{stack}_n_points"],
                hidden_width=config[f"{stack}_ffn_dim"],
            )
            for stack in ("encoder", "decoder")
        )
        return cls(
            classes,
            queries=config["two_stage_num_proposals" if config["two_stage"] else "num_queries"],
            width=config["d_model"],
            levels=config["num_feature_levels"],
            encoder=encoder,
            decoder=decoder,
            box_refinement=config["with_box_refine"],
            two_stage=config["two_stage"],
            cell_queries=config.get("cell_queries", False),
            overlap_bias=config.get("overlap_bias", False),
            identity_head=config.get("identity_head", False),
        )
