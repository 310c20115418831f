from importlib import import_module
from pathlib import Path

import pytest

from resight.evaluation.tracking import Scores

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize(
    ("folder", "least_hota"), [("MOT17/MOT17-11", 69), ("DanceTrack/dancetrack0079", 72)]
)
def test_accuracy_on_sequences_that_were_not_tuned_on(data, monkeypatch, folder, least_hota):
    monkeypatch.syspath_prepend(BENCHMARKS)
    benchmark = import_module("association")
    sequence = benchmark.load(data / "boxes" / folder, second_half="MOT17" in folder)
    hota = Scores.of([benchmark.score(sequence, benchmark.our_rows(sequence))]).HOTA
    assert 100 * hota >= least_hota
