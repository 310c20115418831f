import shutil
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import func, select

from resight.configs import ResightError, load_config
from resight.evaluation import evaluate_crops
from resight.evaluation.crop_trials import CropTrials, scratch_memory, smaller
from resight.evaluation.crops import CropSighting, Fold, deal, find_crops
from resight.memory.store.schema import objects


def photos(individuals, names):
    return {f"i{n}": [Path(f"i{n}", name) for name in names] for n in range(individuals)}


def test_each_individual_is_a_stranger_once_and_no_crop_is_shown_twice():
    individuals = photos(10, [f"photo_{n}.jpg" for n in range(8)])
    strangers = []
    for fold in deal(individuals):
        known = {showing.individual for showing in fold.remembered}
        strangers += {showing.individual for showing in fold.later} - known
        shown = [crop for showing in (*fold.remembered, *fold.later) for crop in showing.crops]
        assert len(shown) == len(set(shown))
        assert {len(showing.crops) for showing in fold.remembered} == {3}
        assert {len(showing.crops) for showing in fold.later} == {2, 3}
    assert sorted(strangers) == sorted(individuals)


@pytest.mark.parametrize("pattern", ["0010_c{}s1_00{}.jpg", "s0{}_00{}.jpg", "Cam{}-{}.png"])
def test_a_return_is_from_another_camera(pattern):
    camera_of = {pattern.format(camera, n): camera for camera in (1, 2, 3) for n in range(5)}
    for fold in deal(photos(4, camera_of), folds=2):
        for earlier in fold.remembered:
            own = [earlier, *(s for s in fold.later if s.individual == earlier.individual)]
            cameras = [sorted({camera_of[crop.name] for crop in s.crops}) for s in own]
            assert sorted(cameras) == [[1], [2], [3]]


def test_a_filling_memory_is_tried_at_each_size():
    fold = next(deal(photos(30, ["a.jpg", "b.jpg"]), folds=2))
    sizes = [(len(part.remembered), len(part.later)) for part in smaller(fold)]
    assert sizes == [(3, 6), (10, 20)]


def test_no_sighting_teaches_the_memory_about_the_next():
    names = "ann", "bob", "cat", "dan"
    vectors = {Path(name): v for name, v in zip(names, np.eye(4, 16, dtype="f4"), strict=True)}
    ann, bob, cat, dan = (CropSighting(name, (Path(name),) * 3) for name in names)
    impostor = CropSighting("eve", ann.crops)
    swapped = CropSighting("bob", cat.crops)
    with scratch_memory() as connection:
        player = CropTrials(connection, "person", "osnet-test", vectors)
        arrivals = player.play(Fold([ann, bob, cat], [bob, dan, dan, impostor, swapped]))
        assert connection.scalar(select(func.count()).select_from(objects)) == 0
    outcomes = [arrival.answers["final"].outcome for arrival in arrivals]
    assert outcomes == ["recognised", "rejected", "rejected", "accepted", "mistaken"]
    assert [arrival.offer.right for arrival in arrivals] == [True, False, False, False, False]
    assert {arrival.known for arrival in arrivals} == {3}


def test_real_people_are_recognised_across_cameras(data, weights, tmp_path):
    for person in sorted((data / "instances" / "market1501").glob("0*"))[:8]:
        shutil.copytree(person, tmp_path / person.name)
    report = evaluate_crops(tmp_path, load_config("people", ["runtime.precision=float32"]), folds=2)
    verdicts = report.verdicts["final"]
    assert verdicts.strangers["accepted"].total == verdicts.returns["recognised"].total > 15
    assert report.curve[-1].recognised.rate > 0.8
    assert list(verdicts.by_memory_size) == ["up to 3", "up to 10"]


def test_hidden_and_loose_files_are_no_individuals(tmp_path):
    for name in ("cup/a/1.jpg", "cup/a/2.PNG", "cup/b/1.jpg", "cup/b/._1.jpg", "x.jpg", "c/n.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {name: len(c) for name, c in find_crops(tmp_path).items()} == {"cup/a": 2, "cup/b": 1}
    with pytest.raises(ResightError, match="no query embeddings"):
        evaluate_crops(tmp_path, load_config("default", ["embedder=query"]))
    with pytest.raises(ResightError, match="too few crops"):
        evaluate_crops(tmp_path / "cup" / "a")
    (tmp_path / "cup" / "gt.txt").touch()
    with pytest.raises(ResightError, match="holds sequences"):
        evaluate_crops(tmp_path)
