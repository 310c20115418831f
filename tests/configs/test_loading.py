import pickle
from pathlib import Path

import pytest

from resight.configs import PRESETS, Config, ResightError, load_config
from resight.models.catalogue import MODELS


@pytest.fixture
def job(tmp_path):
    def write(text, name="job.yaml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_the_five_presets_load():
    configs = {name: load_config(name) for name in PRESETS}
    assert set(configs) == {"default", "deformable", "people", "hands", "tabletop"}
    assert configs["people"].classes == ("person",)
    assert len(configs["tabletop"].detector) == 2


def test_a_file_holds_the_whole_job_relative_to_itself(job, tmp_path):
    config = load_config(job("extends: people\nvideos: [a.mp4, /b.mp4]\ndb: out/m.db\n"))
    assert config.videos == (tmp_path / "a.mp4", Path("/b.mp4"))
    assert config.db == tmp_path / "out/m.db"
    assert config.embedder_for("person") == "osnet"


def test_overrides_come_last_and_keep_the_rest():
    config = load_config("tabletop", ["detector.size=640", "classes=[cup, hand]"])
    assert [detector.size for detector in config.detector] == [640, None]
    assert config.detector[0].weights == "facebook/detr-resnet-50"
    assert config.classes == ("cup", "hand")


def test_an_embedder_for_one_class_leaves_the_others_theirs():
    config = load_config("default", ["embedder=dinov2", "embedder.person=query"])
    assert (config.embedder_for("person"), config.embedder_for("cup")) == ("query", "dinov2")


def test_an_embedders_weights_tell_its_kind_and_are_relative_to_the_file(job, tmp_path):
    (tmp_path / "wide").touch()
    text = "embedder:\n  person: {weights: wide}\n  default: {weights: facebook/dinov2-base}\n"
    config = load_config(job(text))
    assert dict(config.embedder_for("person")) == {"name": "osnet", "weights": f"{tmp_path}/wide"}
    assert dict(config.embedder_for("cup")) == {"name": "dinov2", "weights": "facebook/dinov2-base"}
    assert Config(**config.model_dump(mode="json")) == config


def test_weights_for_all_classes_and_a_class_called_weights():
    config = load_config("tabletop", ["embedder={weights: a/b}", "embedder.person=osnet"])
    assert (config.embedder_for("hand").weights, config.embedder_for("person")) == ("a/b", "osnet")
    config = load_config("default", ["embedder.weights=stripes"])
    assert (config.embedder_for("weights"), config.embedder_for("cup")) == ("stripes", "auto")


def test_a_score_for_one_class_leaves_the_others_theirs():
    [detector] = load_config("people", ["detector.min_score.Cup=0.5"]).detector
    assert (detector.default_min_score, detector.class_min_scores) == (0.95, {"cup": 0.5})
    assert detector.user_min_score is None
    [detector] = load_config(
        "people", ["detector.min_score.cup=0.5", "detector.weights=a/b"]
    ).detector
    assert detector.min_score == {"cup": 0.5}
    [detector] = load_config(
        "default", ["detector.min_score.cup=0.5", "detector.min_score=0.6"]
    ).detector
    assert detector.min_score == 0.6


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("detector.min_score.cup=50", "detector.min_score.cup cannot be '50'"),
        ("detector.min_score.cup=0.01", "greater than or equal to 0.1"),
        ("embedder.person={weight: a.pt}", "embedder.person.weights is missing"),
        ("embedder={weights: a.pt, size: 1}", "unknown key 'embedder.size'"),
        ("embedder={weights: a.pt, name: osnt}", "did you mean 'osnet'"),
    ],
)
def test_bad_settings_by_class(setting, message):
    with pytest.raises(ResightError, match=message):
        load_config("default", [setting])


@pytest.mark.parametrize("name", ["no", "010", "12:30", "현관"])
def test_names_stay_as_typed(job, name):
    assert load_config(job(f"camera: {name}")).camera == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(job, encoding):
    text = "camera: 현관\r\nsource:\r\ndetector:\r\n  min_score: 5e-1\r\n"
    config = load_config(job(text.encode(encoding)))
    assert (config.camera, config.detector[0].min_score) == ("현관", 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detecter: {}", "unknown key 'detecter'; did you mean 'detector'"),
        ("detector: {wieghts: x}", "unknown key 'detector.wieghts'; did you mean 'weights'"),
        ("source: {decoder: pyva}", "source.decoder cannot be 'pyva'; did you mean 'pyav'"),
        ("embedder: dino", "embedder cannot be 'dino'; did you mean 'dinov2'"),
        ("detector: detr", "detector cannot be 'detr'; it takes the keys weights"),
        ("detector: {size: big}", "detector.size cannot be 'big'"),
        ("camera: a\ncamera: b", "line 2: key 'camera' is given twice"),
        ("extends: poeple", "did you mean 'people'"),
        ("extends: job.yaml", "leads back to this file"),
        ("source:\n\tfps: 3", "line 2: not valid YAML"),
        ("- a.mp4", "expected lines of `key: value`"),
        ("camera: 현관".encode("cp949"), "save it as UTF-8"),
        ("zones: " + "[" * 5000 + "]" * 5000, "nest at most 16 deep"),
        ("a: &a [*a]", "nest at most 16 deep"),
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_file_and_the_cause(job, text, message):
    with pytest.raises(ResightError, match=r"job\.yaml") as error:
        load_config(job(text))
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_a_bad_override_is_named():
    with pytest.raises(ResightError, match=r"--set detector\.sise=3: .* did you mean 'size'"):
        load_config("default", ["detector.sise=3"])


def test_a_mistyped_key_does_not_quote_a_password():
    with pytest.raises(ResightError) as refusal:
        load_config("default", ["camers.door=rtsp://viewer:hunter2@door.local/main"])
    assert "cameras" in str(refusal.value) and "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_message_keeps_the_address_of_weights(model):
    assert model.source in str(ResightError(f"save {model.source} as a file"))


def test_a_date_in_another_order_is_told_the_right_one():
    with pytest.raises(ResightError, match="2026-03-02"):
        load_config("default", ["source.start=02/03/2026 09:00"])


@pytest.mark.parametrize(
    ("overrides", "for_the_detector", "for_own_boxes"),
    [
        ([], 0.95, None),
        (["detector.size=640"], 0.95, None),
        (["detector.weights=facebook/detr-resnet-50"], 0.95, None),
        (["detector.weights=trained"], None, None),
        (["detector.min_score=0.95"], 0.95, 0.95),
        (["detector.min_score=0.6", "detector.weights=trained"], 0.6, 0.6),
        (["detector.weights=trained", "detector.min_score=0.6"], 0.6, 0.6),
        (["detector.min_score="], None, None),
    ],
)
def test_a_presets_score_is_for_its_own_weights(overrides, for_the_detector, for_own_boxes):
    config = load_config("people", overrides)
    for [detector] in (config.detector, pickle.loads(pickle.dumps(config)).detector):
        assert (detector.min_score, detector.user_min_score) == (for_the_detector, for_own_boxes)


def test_a_score_in_a_file_is_the_users(job):
    student = job("extends: people\ndetector: {weights: trained}", "student.yaml")
    assert load_config(student).detector[0].min_score is None
    strict = job("extends: people\ndetector: {min_score: 0.9}")
    assert load_config(strict, ["detector.weights=trained"]).detector[0].user_min_score == 0.9


def test_the_people_preset_is_stored_as_release_0_1_stored_it():
    """Memories keep this for each video, and any difference reads as a change of settings."""
    assert load_config("people").model_dump(mode="json")["detector"] == [
        {
            "weights": "facebook/detr-resnet-50",
            "size": None,
            "min_score": 0.95,
            "schedule": "adaptive",
            "interval": 0,
        }
    ]
