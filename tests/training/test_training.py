"""Short trainings of real networks."""

import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pytest
import skimage.data
import torch

from resight.app import cli
from resight.configs import ResightError, load_config
from resight.configs.training import TrainingConfig
from resight.memory import Memory
from resight.models import weights
from resight.models.detectors import load_detector
from resight.models.trained import Trained
from resight.pipeline import Pipeline
from resight.pipeline.reid.reembedding import reembed
from resight.pipeline.reid.search import Finder
from resight.pipeline.tracklets import Embedders
from resight.training import networks, train
from resight.training.labels import read_labels
from resight.training.loop import Loop
from tests.support.checkpoints import save_deformable, save_detr

SIZE = 64


@pytest.fixture(scope="module")
def student(memory, tmp_path_factory):
    """One trained through the command line, with what that printed."""
    folder, out, err = tmp_path_factory.mktemp("job"), StringIO(), StringIO()
    (folder / "job.yaml").write_text(f"output: student\nsize: {SIZE}\nsteps: 200")
    with redirect_stdout(out), redirect_stderr(err):
        assert cli.main(["train", "-c", str(folder / "job.yaml"), "--db", str(memory)]) == 0
    config = load_config("default", [f"detector.weights={folder / 'student'}"])
    return SimpleNamespace(
        folder=folder / "student", config=config, out=out.getvalue(), err=err.getvalue()
    )


def test_the_loss_falls_and_the_scene_is_learned(student):
    validations = [line for line in student.err.splitlines() if "left, loss" in line]
    losses = [float(line.partition("loss ")[2].partition(",")[0]) for line in validations]
    assert len(losses) == 7
    assert losses[-1] < 0.6 * losses[0]
    assert "Passed: `embedder: auto` uses the queries" in student.out
    assert student.out.splitlines()[-1].startswith("Fit to use")
    assert {file.name for file in student.folder.glob("[!.]*")} == {weights.CONFIG, weights.TENSORS}


def test_a_run_takes_the_checkpoint_and_knows_everyone_by_its_queries(student, sequence, tmp_path):
    db, setting = tmp_path / "own.db", f"detector.weights={student.folder}"
    assert cli.main(["run", str(sequence / "video.mp4"), "--db", str(db), "--set", setting]) == 0
    assert [(each.label, each.provisional) for each in Memory(db).objects()] == [
        ("person", False)
    ] * 5
    [space] = {json.loads(line)["space"] for line in Memory(db).export("vectors")}
    assert space.startswith("identity-") and space.endswith(f"-{SIZE}")

    photo = read_labels(TrainingConfig(labels=sequence), 96).validation[-1].image()
    assert {each.match.id for each in Finder(db).find(photo)} == {1, 2, 3, 4, 5}


def test_queries_are_the_default_only_after_passing_the_check(student, tmp_path):
    assert Embedders(student.config).for_label("person") is None
    chosen = student.config.model_copy(update={"embedder": {"person": "osnet"}})
    assert Embedders(chosen).for_label("person").name == "osnet"

    settings = weights.read_config(student.folder)
    settings["resight"]["recognises"] = []
    (tmp_path / weights.CONFIG).write_text(json.dumps(settings))
    failed = load_config("default", [f"detector.weights={tmp_path}"])
    assert Embedders(failed).for_label("person").name == "osnet"


def test_the_teachers_memory_is_not_mixed_with_the_students_queries(student, memory, tmp_path):
    db = shutil.copy(memory, tmp_path)
    refusal = pytest.raises(ResightError, match="name the memory's embedder")
    with refusal, Pipeline(student.config, db).feed() as feed:
        feed.step(skimage.data.chelsea(), 0)
    with pytest.raises(ResightError, match="cannot be made from crops"):
        reembed(student.config, db)


@pytest.mark.parametrize("size", [80, 480])
def test_the_users_own_size_and_score_come_first(student, size):
    own = load_config("default", [f"detector.weights={student.folder}", f"detector.size={size}"])
    detector = load_detector(own.detector[0], own.runtime)
    assert (detector.size, detector.min_score) == (size, Trained.read(student.folder).min_score)


def test_no_model_is_overwritten_unasked(student, memory, tmp_path):
    with pytest.raises(ResightError, match="already holds a trained detector"):
        train(TrainingConfig(labels=memory, output=student.folder))
    (tmp_path / weights.CONFIG).write_text("{}")
    for paths in ({"output": tmp_path}, {"output": student.folder, "weights": str(student.folder)}):
        with pytest.raises(ResightError, match="holds another model"):
            train(TrainingConfig(labels=memory, **paths), redo=True)


@pytest.fixture
def job(sequence, tmp_path):
    return TrainingConfig(labels=sequence, output=tmp_path / "out", size=SIZE, steps=50, batch=2)


def losses_until(last, job, **options):
    """Train, and press Ctrl-C after that step."""
    losses = {}

    def watch(progress):
        losses[progress.step] = progress.loss
        if progress.step == last or progress.share == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(job, on_progress=watch, **options)
    return losses


def test_an_interrupted_training_resumes_exactly(job, weights):
    resumed = losses_until(2, job) | (rest := losses_until(4, job))
    assert list(rest) == [3, 4]
    assert losses_until(4, job, redo=True) == resumed

    other = job.model_copy(update={"seed": 1})
    with pytest.raises(ResightError, match="begun with other settings or labels"):
        train(other)
    assert losses_until(1, other, redo=True)[1] != resumed[1]


def test_a_time_budget_ends_the_steps(job, weights):
    assert list(losses_until(50, job.model_copy(update={"minutes": 1e-6}))) == [1]


def fine_tune(job, folder, **settings):
    """Return the learner, its tensors before, and each step's loss."""
    job, losses = job.model_copy(update={"classes": ("robot",), "batch": 1, **settings}), []
    labels = read_labels(job, SIZE)
    torch.manual_seed(0)
    learner = networks.pretrained(str(folder), labels.classes, SIZE)
    before = {name: tensor.clone() for name, tensor in learner.network.state_dict().items()}
    job.output.mkdir()
    labels.validation[1:] = []
    Loop(learner, labels, None, job).run(job.output / "state", "", lambda p: losses.append(p.loss))
    return learner, before, losses


def assert_loads_as_saved(learner, folder):
    learner.save(folder, Trained(size=SIZE))
    again = networks.pretrained(str(folder), learner.classes, SIZE)
    torch.testing.assert_close(again.network.state_dict(), learner.network.state_dict())
    config = load_config("default", [f"detector.weights={folder}"])
    detector = load_detector(config.detector[0], config.runtime)
    assert (detector.labels, detector.size) == (tuple(learner.classes), SIZE)


def test_detr_keeps_the_classes_that_it_knows_and_takes_new_ones():
    learner = networks.pretrained("facebook/detr-resnet-50", ("cat", "robot"), 192)
    [found] = learner.detector().detect([skimage.data.chelsea()])
    assert found.labels == ("cat", "robot")
    assert found.class_scores[:, 0].max() > 0.9


@pytest.mark.parametrize("kind", ["detr", "deformable", "two-stage"])
def test_either_detector_is_fine_tuned_on_a_new_class(job, tmp_path, kind):
    whole = kind == "two-stage"
    if kind == "detr":
        save_detr(tmp_path)
    else:
        save_deformable(tmp_path, two_stage=whole, with_box_refine=whole)
    learner, before, losses = fine_tune(
        job, tmp_path, steps=12, learning_rate=2e-3, train_backbone=whole
    )
    assert losses[-1] < 0.9 * losses[0]
    stem = learner.network.backbone.conv1.weight
    assert stem.equal(before["backbone.conv1.weight"]) != whole
    assert_loads_as_saved(learner, job.output)
