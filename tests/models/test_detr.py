import json

import av
import numpy as np
import pytest
import skimage.data
import torch
import transformers
from safetensors.torch import save_file
from torchvision.ops import box_iou

from resight.common.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.detectors import load_detector
from resight.models.detr.images import normalise, pad_to_batch
from resight.models.detr.network import load_detr
from resight.models.query_detector import resize_shorter_side

NAME = DetectorConfig().weights
FAST = RuntimeConfig(device="cpu")
EXACT = RuntimeConfig(device="cpu", precision="float32")
CAT, COFFEE, ASTRONAUT = skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut()


@pytest.fixture(scope="module")
def reference():
    return transformers.DetrForObjectDetection.from_pretrained(weights.find(NAME)).eval()


@pytest.fixture(scope="module")
def fast():
    return load_detector(DetectorConfig(), FAST)


def mixed_batch(size):
    images = [resize_shorter_side(image, size) for image in (CAT, COFFEE.swapaxes(0, 1))]
    return pad_to_batch([normalise(torch.tensor(image)) for image in images])


@torch.inference_mode()
def assert_same_outputs(ours, theirs, images, mask):
    predicted, expected = ours(images, mask), theirs(images, pixel_mask=mask)
    torch.testing.assert_close(predicted.logits, expected.logits, atol=1e-3, rtol=0)
    torch.testing.assert_close(predicted.boxes, expected.pred_boxes, atol=1e-4, rtol=0)
    torch.testing.assert_close(predicted.queries, expected.last_hidden_state, atol=1e-3, rtol=0)


def fine_tune(folder, **settings):
    """Save a small DETR with labels of its own, every tensor of it random."""
    torch.manual_seed(0)
    config = transformers.DetrConfig(
        id2label={0: "Mug", 1: "N/A", 2: "hat"},
        d_model=32,
        num_queries=7,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=48,
        decoder_ffn_dim=40,
        **settings,
    )
    model = transformers.DetrForObjectDetection(config).eval()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.01 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    return model


def test_the_network_matches_transformers_on_photographs(reference):
    detr = load_detr(weights.find(NAME))
    assert_same_outputs(detr, reference, *mixed_batch(190))
    assert_same_outputs(detr, reference, normalise(torch.tensor(CAT))[None], None)


def test_detections_match_transformers_from_pixels_to_boxes(reference):
    detector = load_detector(DetectorConfig(size=len(COFFEE)), EXACT)
    processor = transformers.DetrImageProcessor(do_resize=False)
    with torch.inference_mode():
        outputs = reference(**processor(COFFEE, return_tensors="pt"))
    [expected] = processor.post_process_object_detection(outputs, 0.5, [COFFEE.shape[:2]])

    [found] = detector.detect([COFFEE])
    found = found[found.scores > 0.5]
    labels = [found.labels[index] for index in found.class_scores.argmax(1)]
    assert "cup" in labels
    assert labels == [reference.config.id2label[index] for index in expected["labels"].tolist()]
    inside = expected["boxes"].numpy().clip(0, COFFEE.shape[1::-1] * 2)
    np.testing.assert_allclose(found.boxes, inside, atol=0.1)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=1e-3)
    queries = outputs.last_hidden_state[0, outputs.logits[0].softmax(1)[:, :-1].amax(1) > 0.5]
    np.testing.assert_allclose(found.queries, queries, atol=1e-2)


def test_the_fast_path_finds_the_people_that_float32_finds(fast, data):
    with av.open(data / "people/PETS09-S2L1/video.mp4") as video:
        image = next(video.decode(video=0)).to_ndarray(format="rgb24")
    people = []
    for detector in (fast, load_detector(DetectorConfig(), EXACT)):
        [found] = detector.detect([image])
        sure = found.class_scores[:, detector.labels.index("person")] > detector.min_score
        people.append(torch.tensor(found.boxes[sure]))
    assert len(people[0]) == len(people[1]) == 3
    assert box_iou(*people).amax(1).min() > 0.85


def test_mixed_sizes_give_what_each_image_gives_alone(fast):
    images = [CAT, ASTRONAUT, CAT[:, ::-1]]
    together = fast.detect(images)
    best = [found.labels[found.class_scores.max(0).argmax()] for found in together]
    assert best == ["cat", "person", "cat"]
    for image, found in zip(images, together, strict=True):
        [alone] = fast.detect([image])
        np.testing.assert_array_equal(found.boxes, alone.boxes)
        np.testing.assert_array_equal(found.queries, alone.queries)
    assert fast.detect([]) == []


def test_only_the_classes_that_coco_labels_are_offered(fast):
    assert len(fast.labels) == 80
    assert not {"n/a", "hat", "door"} & set(fast.labels)


@pytest.mark.parametrize(
    ("shape", "resized"),
    [((1080, 1920), (480, 853)), ((200, 100), (960, 480)), ((1, 5000), (1, 960))],
)
def test_the_shorter_side_is_scaled_and_the_longer_capped(shape, resized):
    assert resize_shorter_side(np.zeros((*shape, 3), np.uint8), 480).shape[:2] == resized


SMALL_RESNET = {"depths": [1, 1, 2, 1], "out_features": ["stage4"]}


@pytest.mark.parametrize(
    "settings",
    [
        {"backbone_config": transformers.ResNetConfig(**SMALL_RESNET)},
        {"backbone": "resnet18"},
        {"dilation": True},
    ],
    ids=["transformers-resnet", "timm-resnet18", "dilated"],
)
def test_other_backbones_match_transformers(settings, tmp_path):
    model = fine_tune(tmp_path, **settings)
    assert_same_outputs(load_detr(tmp_path), model, *mixed_batch(70))


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    fine_tune(tmp_path, backbone_config=transformers.ResNetConfig(**SMALL_RESNET))
    return DetectorConfig(weights=str(tmp_path), size=64)


def test_a_tiny_first_picture_does_not_spoil_the_graph_for_others(small, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    runtime = RuntimeConfig(device="cpu", precision="float32")
    network = load_detector(small, runtime).network
    for height in 32, 96:  # the first leaves one row of features
        pixels = skimage.data.chelsea()[None, :height, :128]
        with torch.inference_mode():
            expected = load_detr(tmp_path)(normalise(torch.tensor(pixels))).boxes
        np.testing.assert_allclose(network(pixels)[1], expected, atol=1e-4)


def test_a_fine_tune_keeps_its_labels_and_stays_out_of_int8(small):
    detector = load_detector(small, FAST)
    [found] = detector.detect([CAT])
    assert found.labels == ("mug", "hat")
    assert (found.class_scores.shape, found.queries.shape) == ((7, 2), (7, 32))
    assert "int8" not in detector.network.precision


def test_a_checkpoint_without_its_head_is_refused(small, tmp_path):
    tensors = weights.read_tensors(tmp_path / weights.TENSORS)
    headless = {name: x.clone() for name, x in tensors.items() if "classifier" not in name}
    save_file(headless, tmp_path / weights.TENSORS)
    with pytest.raises(weights.DamagedWeights, match="2 missing"):
        load_detector(small, FAST).detect([CAT])


def test_an_architecture_that_differs_without_a_tensor_to_show_it_is_refused(small, tmp_path):
    config = weights.read_config(tmp_path) | {"activation_function": "gelu"}
    (tmp_path / weights.CONFIG).write_text(json.dumps(config))
    with pytest.raises(ResightError, match="activation_function"):
        load_detr(tmp_path)
