"""Telling individuals apart from crops: resight's memory beside plain cosine, on the same trials.

    python -m benchmarks.reid.instances ../shared/data
    python -m benchmarks.reid.instances ../shared/data --sets dreambooth eth80 --seeds 3

Each individual is remembered by one sighting of up to three views. The first five figures are the
final verdicts at the default threshold. The last two are the returns recognised at the best
threshold that accepts at most 5% of strangers: by the memory's score, and by the cosine between
the two sightings' mean vectors.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.caching import cached_embedders
from benchmarks.support.sequences import parser_for
from resight.configs import load_config
from resight.evaluation.crop_trials import CropTrials, embed_crops, scratch_memory
from resight.evaluation.crops import FOLDS, VIEWS, CropSighting, Fold, deal, find_crops
from resight.evaluation.measures import curve, quoted_point, tally, trade_off
from resight.evaluation.outcomes import OF_RETURNS, Offer
from resight.models.interface import Floats
from resight.models.vectors import unit


class Setting(NamedTuple):
    folder: str
    label: str
    embedder: str
    folds: int
    views: tuple[int, ...]  # in a later sighting; a row for each


SETTINGS = {
    "dreambooth": Setting("dreambooth", "object", "auto", FOLDS, (1, VIEWS)),
    "eth80": Setting("eth80", "object", "auto", FOLDS, (1, VIEWS)),
    "core50": Setting("core50-mini", "object", "auto", FOLDS, (1,)),
    # Two folds leave 100 of the 200 people in the memory. A return is from another camera.
    "market": Setting("market1501", "person", "osnet", 2, (VIEWS,)),
    "market-stripes": Setting("market1501", "person", "stripes", 2, (VIEWS,)),
}
ROW = "{:15} {:>5}" + "  {:>15}" * 7
HEADER = "set", "views", *OF_RETURNS, "strangers taken", "at 5%", "cosine at 5%"


def cosine_offers(fold: Fold, vectors: Mapping[Path, Floats]) -> Iterator[tuple[bool, Offer]]:
    """For each later sighting: whether it is a return, and its nearest individual."""

    def means(sightings: list[CropSighting]) -> Floats:
        return unit(np.stack([sum(vectors[crop] for crop in s.crops) for s in sightings]))

    names = [sighting.individual for sighting in fold.remembered]
    for sighting, row in zip(fold.later, means(fold.later) @ means(fold.remembered).T, strict=True):
        right = names[row.argmax()] == sighting.individual
        yield sighting.individual in names, Offer(float(row.max()), right)


def measure(setting: Setting, views: int, seeds: int, data: Path, cache: Path) -> list[object]:
    individuals = find_crops(data / "instances" / setting.folder)
    folds = [f for seed in range(seeds) for f in deal(individuals, setting.folds, views, seed)]
    config = load_config("default", [f"embedder={setting.embedder}", f"classes={setting.label}"])
    with cached_embedders(config, cache) as embedders:
        embedder = embedders[setting.label]
        vectors = embed_crops(embedder, folds)
    with scratch_memory() as connection:
        player = CropTrials(connection, setting.label, embedder.space, vectors)
        arrivals = [arrival for fold in folds for arrival in player.play(fold)]

    offers = [offer for fold in folds for offer in cosine_offers(fold, vectors)]
    plain = trade_off(*([o for back, o in offers if back == wanted] for wanted in (True, False)))
    return [
        *tally(arrivals, "final", returning=True).values(),
        tally(arrivals, "final", returning=False)["accepted"],
        *(quoted_point(points).recognised for points in (curve(arrivals), plain)),
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    parser.add_argument("--views", type=int, help="only this many in a later sighting")
    parser.add_argument("--seeds", type=int, default=1, help="how often to deal the crops")
    args = parser.parse_args()
    print(ROW.format(*HEADER))
    for name in args.sets:
        for views in [args.views] if args.views else SETTINGS[name].views:
            cells = measure(SETTINGS[name], views, args.seeds, args.data, args.cache)
            print(ROW.format(name, views, *map(str, cells)), flush=True)


if __name__ == "__main__":
    main()
