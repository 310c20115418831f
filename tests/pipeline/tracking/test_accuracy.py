import pytest

from benchmarks.tracking import association as benchmark
from resight.evaluation.tracking import Scores


@pytest.mark.parametrize(
    ("folder", "least_hota"), [("MOT17/MOT17-11", 69), ("DanceTrack/dancetrack0079", 72)]
)
def test_accuracy_on_sequences_that_were_not_tuned_on(data, folder, least_hota):
    sequence = benchmark.load(data / "boxes" / folder, second_half="MOT17" in folder)
    hota = Scores.of([benchmark.score(sequence, benchmark.our_rows(sequence))]).HOTA
    assert 100 * hota >= least_hota
