import numpy as np
import pytest

from resight.common.boxes import area, centres, coverage, intersection, iou, paired_iou, sizes

A = np.array([[0.0, 0, 10, 20], [100, 100, 110, 110]])
B = np.array([[5.0, 10, 15, 30], [0, 0, 10, 10], [10, 0, 20, 20]])


def test_measures_of_one_box():
    assert sizes(A).tolist() == [[10, 20], [10, 10]]
    assert centres(A).tolist() == [[5, 10], [105, 105]]
    assert area(A).tolist() == [200, 100]


def test_overlaps_worked_out_on_paper():
    assert intersection(A, B).tolist() == [[50, 100, 0], [0, 0, 0]]
    assert iou(A, B)[0] == pytest.approx([50 / 350, 0.5, 0])
    assert coverage(B, A)[:, 0] == pytest.approx([0.25, 1, 0])
    assert paired_iou(A, B[:2]) == pytest.approx([50 / 350, 0])


def test_no_boxes_and_empty_boxes():
    point = np.array([[3, 3, 3, 3]], np.float32)
    assert iou(A[:0], B).shape == (0, 3)
    assert coverage(A, B[:0]).shape == (2, 0)
    assert iou(point, point).item() == coverage(point, A[:1]).item() == 0
