"""The measures by which a training judges its result."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from resight.models.interface import Detections
from resight.training.agreement import Agreement, agreement
from resight.training.examples import Example, Individual
from resight.training.recognition import IdentitySample, recognise, withhold
from resight.training.report import TrainingReport

PEOPLE = [Individual("hall", number, "person") for number in range(6)]


def test_agreement_counts_a_duplicate_and_a_wrong_class_as_false():
    true = np.array([[0, 0, 20, 20], [50, 50, 70, 70], [80, 0, 100, 20]])
    blank = cv2.imencode(".png", np.zeros((100, 100, 3), np.uint8))[1].tobytes()
    example = Example(blank, true / 100, ("cup",) * 3, (None,) * 3)
    found = Detections.of(true[[0, 0, 1, 2]], [0.9, 0.8, 0.7, 0.5], [0, 0, 0, 1], ["cup", "cat"])
    result = agreement(SimpleNamespace(detect=lambda _: [found]), [example])
    assert tuple(vars(result).values()) == pytest.approx((5 / 9, 2 / 3, 2 / 3, 2 / 3, 0.6))


def looks(vector, seconds=60):
    return [
        IdentitySample(p, "a", t, vector(p.id, t))
        for p in PEOPLE
        for t in np.arange(0, seconds, 1 / 3)
    ]


def test_queries_pass_only_if_they_know_the_withheld_over_a_gap():
    axes, withheld = np.eye(200), PEOPLE[:2]
    assert recognise(looks(lambda n, _: axes[n]), withheld).passed
    assert not recognise(looks(lambda n, _: axes[n], seconds=15), withheld).passed  # too few
    assert not recognise(looks(lambda n, _: axes[n]), withheld[:1]).passed

    memorised = looks(lambda n, _: axes[max(n, 1)])
    assert recognise(memorised, PEOPLE[2:]).recognised == 1
    assert recognise(memorised, withheld).recognised == 0
    fleeting = looks(lambda n, time: axes[n * 10 + int(time // 12)])
    assert recognise(fleeting, withheld).rank_1 == 0


def test_coming_first_is_not_enough_if_strangers_would_get_in():
    axes = np.eye(200)

    def vector(n, time):
        """The first two are steady near twins. The rest are distinct, but keep changing."""
        return axes[0] + 0.2 * axes[1 + n] if n < 2 else axes[2 + n] + axes[n * 20 + int(time // 3)]

    result = recognise(looks(vector), PEOPLE)
    assert (result.rank_1, result.passed) == (1, False)


def test_a_third_of_each_class_is_withheld():
    cups = [Individual("hall", number, "cup") for number in range(10, 13)]
    example = Example(b"", np.empty((0, 4)), (), (*PEOPLE, *cups, None))
    taught, withheld = withhold([example])
    assert [each.id for each in withheld] == [1, 4, 11]
    assert {*taught} == {*PEOPLE, *cups} - {*withheld}


def test_the_report_says_plainly_what_is_unfit():
    good = TrainingReport(
        Path("out"), 9, 9, 50, Agreement(0.98, 0.95, 0.96, 0.94), "int8", 25, 5, {}
    )
    assert [*good.lines()][-1] == "Fit to use: resight run VIDEO --set detector.weights=out"
    for change, cause in [({"agreement": Agreement()}, "F1 of 0.0%"), ({"rate": 4}, "no faster")]:
        last = [*replace(good, **change).lines()][-1]
        assert last.startswith("NOT FIT TO USE") and cause in last
