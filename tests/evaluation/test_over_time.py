"""The measures over time, each against a case worked out on paper. `story` is in conftest.py."""

import pytest

from resight.evaluation import evaluate_memory, evaluate_tracks
from resight.evaluation.measures import quoted_point, trade_off
from resight.evaluation.outcomes import Offer
from tests.support.memories import building


@pytest.fixture
def report(story):
    return evaluate_memory(*story, shared_ids=True)


def counts(tally):
    return {outcome: share.count for outcome, share in tally.items() if share.count}


def outcomes(report, stage="final"):
    return [arrival.answers[stage].outcome for arrival in report.arrivals]


def test_returns_by_length_of_absence(report):
    first, final = (
        {absence: counts(tally) for absence, tally in report.verdicts[stage].by_absence.items()}
        for stage in ("first", "final")
    )
    assert final == {
        "under 10 s": {"recognised": 1},
        "under 1 min": {"recognised": 1, "missed": 1},
        "under 15 min": {"missed": 1},
        "longer": {"mistaken": 1},
        "another video": {"recognised": 1},
    }
    assert first == final | {"under 1 min": {"unsure": 1, "missed": 1}}
    assert str(report.verdicts["final"].returns["recognised"]) == "3/6 50.0%"
    assert [a.absence for a in report.arrivals if a.returning] == [5, 16, 30, 300, 1000, None]


def test_strangers(report):
    for verdicts in report.verdicts.values():
        assert counts(verdicts.strangers) == {"rejected": 2, "accepted": 1, "unsure": 1}


def test_without_shared_ids_another_video_holds_strangers(story):
    verdicts = evaluate_memory(*story).verdicts["final"]
    assert counts(verdicts.by_absence["another video"]) == {}
    assert verdicts.strangers["accepted"].count == 2


def test_videos_are_taken_in_the_order_that_they_were_run(story, report):
    truth, db, videos = story
    assert evaluate_memory(truth[::-1], db, videos[::-1], shared_ids=True) == report


def test_the_curve(report):
    points = [(p.threshold, p.recognised.count, p.accepted.count) for p in report.curve]
    assert points == [
        (None, 0, 0),
        (0.9, 1, 0),
        (0.8, 2, 0),
        (0.6, 2, 0),  # the wrong object
        (0.5, 3, 0),
        (0.45, 3, 1),
        (0.35, 3, 2),  # a candidate that has since been merged
        (0.3, 4, 2),
    ]
    assert (report.at_5_percent.threshold, report.at_5_percent.recognised.rate) == (0.5, 0.5)


def test_no_threshold_parts_equal_scores():
    returns = [Offer(0.9, True), Offer(0.7, True), Offer(0.5, True)]
    strangers = [Offer(0.8, False), Offer(0.5, False), *[None] * 18]
    point = quoted_point(trade_off(returns, strangers))
    assert (point.recognised.count, point.accepted.rate) == (2, 0.05)


def test_delay(report):
    # Four verdicts after 0.4 s, four after 1.2 s and one after 2.5 s. A revision makes a 1.2 a 5.
    first, final = (report.verdicts[stage].delay for stage in ("first", "final"))
    assert (first.median, first.longest, str(first.prompt)) == (1.2, 2.5, "8/9 88.9%")
    assert (final.median, final.longest, str(final.prompt)) == (1.2, 5, "7/9 77.8%")


def test_accuracy_as_the_memory_fills(report):
    bands = report.verdicts["final"].by_memory_size
    assert {band: [str(share) for share in bands[band].values()] for band in bands} == {
        "up to 3": ["2/3 66.7%", "1/4 25.0%"],
        "up to 10": ["1/3 33.3%", "-"],
    }


def test_the_worst_mistakes_come_first_with_their_crops(report):
    worst = [(m.arrival.answers["final"].outcome, list(m.crops)) for m in report.worst]
    assert worst == [
        ("mistaken", ["arrived", "itself, earlier", "taken for"]),
        ("accepted", ["arrived", "taken for"]),
        ("missed", ["arrived", "itself, earlier"]),
        ("missed", []),
    ]


def test_ignored_rows_and_brief_gaps_are_no_absence(mot):
    truth = mot("gt.txt", (1, 0, 1, 0), (1, 1.1, 8, 0, 0), (1, 8.1, 9, 0), (1, 12, 13, 0))
    report = evaluate_tracks(truth, mot("tracks.txt", (1, 0, 13, 0)), fps=10)
    assert outcomes(report) == ["rejected"]


def test_a_trackers_ids_are_judged_by_whom_they_were_on(mot):
    truth = mot(
        "gt.txt", *((who, 10 * n, 10 * n + 1, 0) for n, who in enumerate([1, 2, 1, 1, 2, 3]))
    )
    ids = [50, 60, 70, 70, 50, 60]
    tracks = mot("tracks.txt", *((id_, 10 * n, 10 * n + 1, 0) for n, id_ in enumerate(ids)))
    report = evaluate_tracks(truth, tracks, fps=10)
    assert outcomes(report)[2:] == ["missed", "recognised", "mistaken", "accepted"]
    assert (list(report.verdicts), report.curve) == (["final"], [])


def test_a_tracker_numbers_each_video_afresh(mot):
    truth, tracks = [mot("gt.txt", (1, 0, 1, 0))] * 2, [mot("tracks.txt", (1, 0, 1, 0))] * 2
    assert outcomes(evaluate_tracks(truth, tracks, fps=10)) == ["rejected", "rejected"]
    assert outcomes(evaluate_tracks(truth, tracks, fps=10, shared_ids=True))[1] == "recognised"


def test_a_box_that_brushes_past_is_not_the_first_verdict(tmp_path, mot):
    with building(tmp_path / "m.db") as build:
        video, one, two = build.video("v.mp4"), build.object("cup"), build.object("cup")
        build.sighting(one, video, 0, 5.2)  # it lingers where the second arrives
        build.sighting(two, video, 5.3, 8)
    truth = mot("gt.txt", (1, 0, 4.9, 100), (2, 5, 8, 100))
    assert outcomes(evaluate_memory(truth, tmp_path / "m.db"), "first") == ["rejected", "rejected"]


def test_pets_has_nine_returns(data):
    sequence = data / "people" / "PETS09-S2L1"
    lasting = sequence / "gt_persistent_model_labelled.txt"
    for tracks, outcome in ((lasting, "recognised"), (sequence / "gt.txt", "missed")):
        report = evaluate_tracks(lasting, tracks)
        assert counts(report.verdicts["final"].returns) == {outcome: 9}
    assert round(max(arrival.absence or 0 for arrival in report.arrivals)) == 23
