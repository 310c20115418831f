"""The parts that a caller adds to a pipeline."""

from collections.abc import Mapping, Sequence

from resight.common.errors import ResightError
from resight.configs import Config
from resight.models.interface import BasicDetector, BasicEmbedder
from resight.models.own import OwnDetector, own_embedders
from resight.pipeline.relations.rules import RelationRule, check_rules


class PlugIns:
    """They are checked at once, so that a mistake is refused before anything is written."""

    def __init__(
        self,
        config: Config,
        detectors: Sequence[BasicDetector],
        embedders: Mapping[str, BasicEmbedder] | None,
        relations: Sequence[RelationRule],
    ) -> None:
        if not (isinstance(detectors, Sequence) and isinstance(relations, Sequence)):
            raise ResightError("give detectors and relations as lists, such as detectors=[mine]")
        check_rules(relations)
        self.detectors = [OwnDetector(it, config.detector[0].user_min_score) for it in detectors]
        self.embedders = own_embedders(embedders)
        self.relations = list(relations)

    def settings(self) -> dict[str, object]:
        """What is stored of the detectors and relations. A resumed run must have the same."""
        described: dict[str, object] = {
            "own_detectors": [[it.name, float(it.min_score), *it.labels] for it in self.detectors],
            "own_relations": [
                [it.name, float(it.onset), float(it.release)] for it in self.relations
            ],
        }
        return {key: parts for key, parts in described.items() if parts}
