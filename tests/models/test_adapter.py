import cv2
import numpy as np
import pytest
import skimage.data
import torch
import transformers
from safetensors.torch import load_file, save_file
from scipy.spatial.distance import cdist
from torchvision.ops import box_convert

from resight.common.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.adapter import PREPROCESSOR, AdaptedDetector
from resight.models.detectors import load_detector
from tests.support.checkpoints import LABELS, randomise, save_deformable, save_detr

EXACT = RuntimeConfig(device="cpu", precision="float32")
COFFEE = skimage.data.coffee()
SQUARE = {"height": 128, "width": 128}
SMALL_RT_DETR = {
    "encoder_hidden_dim": 32,
    "encoder_ffn_dim": 32,
    "d_model": 32,
    "decoder_in_channels": [32] * 3,
    "decoder_ffn_dim": 32,
    "decoder_layers": 2,
    "num_queries": 8,
    "encoder_in_channels": [32, 32, 32],
}


def rt_detr():
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16, hidden_sizes=[32] * 4, depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = transformers.RTDetrConfig(backbone_config=backbone, **SMALL_RT_DETR)
    return config, transformers.RTDetrImageProcessor(size=SQUARE)


def d_fine():
    backbone = transformers.HGNetV2Config(
        stem_channels=[3, 16, 16],
        stage_in_channels=[16, 32, 32, 32],
        stage_mid_channels=[16] * 4,
        stage_out_channels=[32] * 4,
        hidden_sizes=[32] * 4,
        stage_num_blocks=[1] * 4,
        stage_numb_of_layers=[1] * 4,
        out_indices=[2, 3, 4],
    )
    config = transformers.DFineConfig(backbone_config=backbone, **SMALL_RT_DETR)
    return config, transformers.RTDetrImageProcessor(size=SQUARE)


def yolos():
    config = transformers.YolosConfig(
        hidden_size=24, num_hidden_layers=2, intermediate_size=32, num_detection_tokens=8
    )
    return config, transformers.YolosImageProcessor()


def save(folder, recipe):
    config, processor = recipe()
    config.id2label = LABELS
    model = randomise(transformers.AutoModelForObjectDetection.from_config(config))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    return DetectorConfig(weights=str(tmp_path), size=128)


@pytest.mark.parametrize("kind", ["rt_detr", "yolos", "detr", "deformable_detr"])
def test_a_fine_tune_by_the_example_script_gives_boxes_in_the_frame(tmp_path, config, kind):
    """The script pads each picture to a square, passes no mask, and learns shares of the square."""
    if kind in ("rt_detr", "yolos"):
        model, processor = save(tmp_path, {"rt_detr": rt_detr, "yolos": yolos}[kind])
        # A whole byte, since random patch embeddings magnify the rounding of the padding.
        processor.image_mean = [102 / 255] * 3
    else:
        model = (save_detr if kind == "detr" else save_deformable)(tmp_path)
        processor = transformers.DetrImageProcessor()
    square = {"size": {"max_height": 128, "max_width": 128}, "do_pad": True, "pad_size": SQUARE}
    processor = type(processor).from_dict(processor.to_dict() | square)
    processor.save_pretrained(tmp_path)
    small = cv2.resize(COFFEE, (128, 96), interpolation=cv2.INTER_AREA)
    frame = small.repeat(4, axis=0).repeat(4, axis=1)
    with torch.inference_mode():
        outputs = model(processor(small, return_tensors="pt").pixel_values)
    in_square = box_convert(outputs.pred_boxes[0], "cxcywh", "xyxy").numpy() * 512
    expected = in_square[in_square[:, 1] < 384].clip(0, [512, 384] * 2)

    [found] = load_detector(config.model_copy(update={"min_score": 1e-9}), EXACT).detect([frame])

    assert len(found) == len(expected) > 0
    assert cdist(found.boxes, expected, "chebyshev").min(axis=0).max() < 1


@pytest.mark.parametrize("recipe", [rt_detr, d_fine, yolos])
def test_a_fine_tune_gives_the_detections_of_transformers(tmp_path, config, recipe):
    model, processor = save(tmp_path, recipe)
    detector = load_detector(config, EXACT)
    image = detector.resize(COFFEE)
    assert image.shape == ((128, 192, 3) if recipe is yolos else (128, 128, 3))
    with torch.inference_mode():
        outputs = model(processor(image, do_resize=False, return_tensors="pt").pixel_values)
    [expected] = processor.post_process_object_detection(outputs, 0, [COFFEE.shape[:2]])
    best = expected["scores"].argmax()

    [found] = detector.detect([COFFEE])

    row = found.scores.argmax()
    assert found.labels[found.class_scores[row].argmax()] == LABELS[expected["labels"][best].item()]
    np.testing.assert_allclose(found.scores[row], expected["scores"][best], atol=1e-3)
    inside = expected["boxes"][best].numpy().clip(0, COFFEE.shape[1::-1] * 2)
    np.testing.assert_allclose(found.boxes[row], inside, atol=0.5)
    distances = (outputs.last_hidden_state[0, -8:] - torch.tensor(found.queries[row])).norm(dim=1)
    assert distances.min() < 0.01


def test_a_network_that_cannot_take_the_shape_is_one_line(tmp_path, config):
    save(tmp_path, rt_detr)
    transformers.RTDetrImageProcessor(size={"max_height": 99, "max_width": 99}).save_pretrained(
        tmp_path
    )
    with pytest.raises(ResightError, match=rf"rt_detr fails on 99 by 66 pixels .*{PREPROCESSOR}$"):
        load_detector(config, EXACT).detect([COFFEE])


def test_real_detr_gives_the_same_detections_through_the_adapter():
    config = DetectorConfig(size=256)
    adapted = AdaptedDetector(weights.find(config.weights) / weights.TENSORS, config, EXACT)
    [found], [expected] = adapted.detect([COFFEE]), load_detector(config, EXACT).detect([COFFEE])
    assert found.labels == expected.labels
    assert "cup" in [found.labels[index] for index in found.class_scores.argmax(1)]
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
    np.testing.assert_allclose(found.class_scores, expected.class_scores, atol=1e-3)
    np.testing.assert_allclose(found.queries, expected.queries, atol=1e-2)


def test_a_departure_from_the_paper_goes_to_the_adapter(tmp_path, config):
    save_deformable(tmp_path, activation_function="gelu")
    transformers.DeformableDetrImageProcessor().save_pretrained(tmp_path)
    assert isinstance(load_detector(config, EXACT), AdaptedDetector)


@pytest.mark.parametrize("fault", ["missing", "unexpected", "cannot be read"])
def test_it_never_runs_on_random_weights(tmp_path, config, fault):
    save(tmp_path, yolos)
    file = tmp_path / weights.TENSORS
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    name = "bbox_predictor.layers.0.bias"
    bias = tensors.pop(name)
    changes = {"unexpected": {name: bias, "extra": bias + 1}, "cannot be read": {name: bias[:1]}}
    save_file(tensors | changes.get(fault, {}), file)
    with pytest.raises(weights.DamagedWeights, match=fault):
        load_detector(config, EXACT).detect([COFFEE])


def test_the_preprocessing_is_never_guessed(tmp_path, config):
    save(tmp_path, yolos)
    (tmp_path / PREPROCESSOR).unlink()
    with pytest.raises(weights.MissingWeights, match=PREPROCESSOR):
        load_detector(config, EXACT)


def test_a_model_that_is_no_detector_is_refused():
    with pytest.raises(ResightError, match="type dinov2: name a detector's weights"):
        load_detector(DetectorConfig(weights="facebook/dinov2-small"), EXACT)
