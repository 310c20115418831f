import numpy as np
import pytest

from benchmarks.support import sequences, splicing
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.clips import Clip
from resight.evaluation.matching import Matching


@pytest.fixture
def spliced(data, tmp_path):
    scenes, fillers = ("pets", "terrace"), ("campus", "kitti")
    chosen = ([sequences.SEQUENCES[name] for name in names] for names in (scenes, fillers))
    return splicing.splice(sequences.Footage(data, tmp_path), *chosen)


def test_the_long_video_has_every_absence_and_no_frame_twice(spliced):
    long, _ = spliced
    assert long.times[-1] > 30 * 60
    assert (np.diff(long.times) > 0).all()
    shown = [(p.sequence, n) for video in spliced for p in video.pieces for n in p.taken]
    assert len(shown) == len(set(shown))

    def perfect(video):
        found = video.truth[video.truth.scores != 0]
        return Matching(Clip(video.name, video.truth, found, lambda n: video.times[n - 1]))

    returns = [a for a in judge_arrivals(list(map(perfect, spliced)), True) if a.returning]
    assert {a.answers["final"].outcome for a in returns} == {"recognised"}
    assert {a.absence and a.absence // 60 for a in returns} >= {1, 5, 15, None}
