import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "association.py"


@pytest.mark.parametrize(
    ("folder", "least_hota"), [("MOT17/MOT17-11", 69), ("DanceTrack/dancetrack0079", 72)]
)
def test_accuracy_on_sequences_that_were_not_tuned_on(data, folder, least_hota):
    benchmark = SimpleNamespace(**runpy.run_path(str(BENCHMARK)))
    sequences = [benchmark.load(data / "boxes" / folder, second_half="MOT17" in folder)]
    hota, _, _ = benchmark.combined(benchmark.score(benchmark.our_lines, sequences), sequences)
    assert hota >= least_hota
