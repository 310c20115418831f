import json
import shutil

import flatbuffers
import numpy as np
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from resight.common.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig, SourceConfig
from resight.models.blazepalm.checkpoint import TfliteCheckpoint
from resight.models.blazepalm.network import load_blazepalm
from resight.models.blazepalm.palms import Palm, anchor_centres, blend, decode
from resight.models.blazepalm.variants import FULL, ORIGINAL
from resight.models.blazepalm.windows import ImagePyramid, Window
from resight.models.detectors import load_detector
from resight.pipeline.sources import open_source, read_image

DEFAULT = "palm_detection_full.tflite"
LITE = "palm_detection_lite.tflite"
OF_256 = "palm_detection_builtin_256_float16_quant.tflite"


def load(name, **settings):
    return load_detector(DetectorConfig(weights=str(name), **settings), RuntimeConfig(device="cpu"))


def centres(found):
    return (found.boxes[:, :2] + found.boxes[:, 2:]) / 2


def sure(detector, images):
    return [found[found.scores >= detector.min_score] for found in detector.detect(images)]


def footage(data, name, step):
    frames = open_source(data / "tabletop" / name, SourceConfig()).frames()
    return [frame.image for frame in frames if frame.number % step == 0]


@pytest.fixture(scope="module")
def detector(weights):
    return load(DEFAULT)


@pytest.fixture(scope="module")
def photo(data):
    """Two hands, holding cards."""
    return read_image(data / "hands/egohands/images/CARDS_LIVINGROOM_B_T_frame_0032.jpg")


def litert(file, pixels):
    black = TfliteCheckpoint(file).variant.black
    peer = Interpreter(str(file), num_threads=1)
    peer.allocate_tensors()
    scaled = pixels / 255 * (1 - black) + black
    peer.set_tensor(peer.get_input_details()[0]["index"], scaled.astype(np.float32))
    peer.invoke()
    outputs = (peer.get_tensor(output["index"]) for output in peer.get_output_details())
    logits, regressors = sorted(outputs, key=np.size)
    return logits[..., 0], regressors


@pytest.mark.parametrize(("name", "size"), [(DEFAULT, 192), (LITE, 192), (OF_256, 256)])
def test_network_matches_litert(weights, photo, name, size):
    pixels = ImagePyramid(photo).cut(Window((size, size), (480, 270), size / 960))[None]
    with torch.inference_mode():
        outputs = load_blazepalm(weights / name)(torch.from_numpy(pixels))
    for ours, theirs in zip(outputs[:2], litert(weights / name, pixels), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_compiled_network_matches_litert(weights, detector, photo):
    pixels = ImagePyramid(photo).cut(Window((192, 192), (480, 270), 0.2))[None]
    outputs = detector.network(pixels)
    for ours, theirs in zip(outputs[:2], litert(weights / DEFAULT, pixels), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_original_model_matches_the_recorded_arrays(weights, data):
    inputs = np.random.RandomState(0).rand(1, 3, 256, 256).transpose(0, 2, 3, 1)
    with torch.inference_mode():
        regressors = load_blazepalm(weights / OF_256)(torch.from_numpy((inputs + 1) * 127.5))[1]
    recorded = np.load(data / "hands/palm256_reference_seed0_regressors.npy")
    np.testing.assert_allclose(regressors, recorded, atol=0.1)  # this file's weights are float16

    anchors = np.load(data / "hands/palm256_reference_anchors.npy")
    assert np.array_equal(anchor_centres((256, 256), ORIGINAL.anchors) / 256, anchors[:, :2])


def test_custom_transposed_convolution_is_read_like_the_built_in_one(weights, tmp_path):
    model = schema.ModelT.InitFromPackedBuf((weights / OF_256).read_bytes())
    custom = schema.OperatorCodeT()
    custom.builtinCode = custom.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    custom.customCode = "Convolution2DTransposeBias"
    model.operatorCodes.append(custom)
    operators = model.subgraphs[0].operators
    for transposed in [
        op for op in operators if schema.TransposeConvOptionsT is type(op.builtinOptions)
    ]:
        [add] = [op for op in operators if transposed.outputs[0] in op.inputs]
        add.opcodeIndex = len(model.operatorCodes) - 1
        add.inputs = [transposed.inputs[2], transposed.inputs[1], add.inputs[1]]
        operators.remove(transposed)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (tmp_path / "custom.tflite").write_bytes(builder.Output())

    files = (tmp_path / "custom.tflite", weights / OF_256)
    torch.testing.assert_close(*(load_blazepalm(file).state_dict() for file in files))


@pytest.mark.parametrize(
    "window",
    [
        Window.letterbox(np.empty((541, 963, 3)), 256),
        Window((160, 96), (481.5, 270.5), 160 / 963, mirrored=True),
        Window((128, 128), (690.3, 210.9), 0.9),
        Window((128, 128), (705.0, 195.0), 1.7, mirrored=True),
    ],
)
def test_windows_are_undone_exactly(window):
    rows, columns = np.mgrid[:541, :963] + 0.5
    spot = 255 * np.exp(-((columns - 700.2) ** 2 + (rows - 200.7) ** 2) / (2 * 8**2))
    seen = ImagePyramid(np.dstack([spot.round().astype(np.uint8)] * 3)).cut(window)[..., 0]
    rows, columns = np.indices(seen.shape) + 0.5
    centre = np.array([np.average(columns, weights=seen), np.average(rows, weights=seen)])
    np.testing.assert_allclose(window.to_frame(centre), [700.2, 200.7], atol=0.1)


def test_decoding_reads_the_winning_anchor():
    anchors = anchor_centres((192, 192), FULL.anchors)
    winner = 24 * 24 * 2 + (3 * 12 + 5) * 6 + 1  # on the coarser map, in row 3 and column 5
    logits = np.full(len(anchors), -1000, np.float32)
    logits[winner] = 0
    regressors = np.tile(np.array([2, -1, 10, 10, *range(14)], np.float32), (len(anchors), 1))
    random = np.random.default_rng(0)
    fine, coarse = random.random((128, 24, 24)), random.random((256, 12, 12))

    [palm] = decode(Window((192, 192), (192, 192), 0.5), anchors, logits, regressors, fine, coarse)

    assert (len(anchors), palm.score) == (2016, 0.5)
    assert palm.box.tolist() == [170, 100, 190, 120]
    assert palm.keypoints[[0, 6]].tolist() == [[176, 114], [200, 138]]
    assert np.array_equal(palm.query, np.concatenate([fine[:, 7, 11], coarse[:, 3, 5]]))


def test_overlaps_are_blended_by_score():
    def palm(score, left):
        box = np.array([left, 0, left + 10, 10], np.float32)
        return Palm(score, box, np.full((7, 2), left, np.float32), np.array([score]))

    best, apart = blend([palm(0.3, 4), palm(0.5, 50), palm(0.9, 0)])

    assert (best.score, best.query[0], apart.score) == (0.9, 0.9, 0.5)
    np.testing.assert_allclose(best.box, [1, 0, 11, 10])
    np.testing.assert_allclose(best.keypoints, 1)


def test_finds_the_hands_of_egohands(detector, data):
    folder = data / "hands/egohands"
    truth = json.loads((folder / "annotations.json").read_bytes())
    hit, outside = 0, []
    for record in truth["images"]:
        boxes = [hand["bbox"] for hand in truth["annotations"] if hand["image_id"] == record["id"]]
        hands = np.reshape(boxes, (-1, 4))
        [found] = sure(detector, [read_image(folder / "images" / record["file_name"])])
        offsets = centres(found)[:, None] - hands[:, :2]
        inside = ((offsets >= 0) & (offsets <= hands[:, 2:])).all(axis=2)
        hit += inside.any(axis=0).sum()
        outside.extend(~inside.any(axis=1))
    assert hit >= 400
    assert np.mean(outside) <= 0.03


def test_bottle_caps_are_not_hands(detector, data):
    images = footage(data, "bottles.mp4", step=10)
    found = detector.detect(images)
    colours = [
        image[int(y), int(x)].astype(int)
        for image, palms in zip(images, found, strict=True)
        for x, y in centres(palms)
    ]
    assert not any(map(len, found[:16]))  # three bottles, before any hand comes
    assert len(colours) > 25
    assert all(red > blue for red, _, blue in colours)  # the caps are blue


@pytest.mark.parametrize(("name", "mean_hands"), [("coffee.mp4", 1.2), ("cups.mp4", 1.7)])
def test_hands_are_found_steadily(detector, data, name, mean_hands):
    counts = [len(found) for found in sure(detector, footage(data, name, step=6))]
    assert min(counts) >= 1
    assert mean_hands <= np.mean(counts) <= 2


def test_detections_are_whole_and_stateless(detector, photo):
    [alone] = detector.detect([photo])
    batched = detector.detect([photo[::-1], photo[:300, :400], photo])[2]

    assert alone.labels == ("hand",)
    assert (alone.keypoints.shape, alone.queries.shape) == ((2, 7, 2), (2, 384))
    for field in ("boxes", "class_scores", "queries", "keypoints"):
        assert getattr(alone, field).dtype == np.float32
        assert np.array_equal(getattr(alone, field), getattr(batched, field))
    reach = np.abs(alone.keypoints - centres(alone)[:, None]).max(axis=(1, 2))
    assert (reach < alone.boxes[:, 2] - alone.boxes[:, 0]).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (541, 333)])
def test_blank_frame_of_any_shape_has_no_hands(detector, shape):
    [found] = detector.detect([np.zeros((*shape, 3), np.uint8)])
    assert (found.boxes.shape, found.queries.shape) == ((0, 4), (0, 384))


def test_larger_size_finds_smaller_hands(detector, photo):
    distant = np.pad(photo, ((810, 810), (1440, 1440), (0, 0)), mode="edge")
    [by_default], [larger] = (sure(one, [distant]) for one in (detector, load(DEFAULT, size=1920)))
    assert len(larger) > len(by_default)


def test_weights_are_named_by_file_or_folder(weights, detector, tmp_path):
    shutil.copy(weights / LITE, tmp_path)
    spaces = {load(name).query_space for name in (LITE, tmp_path, tmp_path / LITE)}
    assert len(spaces) == 1 and detector.query_space not in spaces
    assert load(weights).query_space == detector.query_space


@pytest.mark.parametrize("kept", [0, 100, 1_000_000])
def test_damaged_weights_are_named(weights, tmp_path, photo, kept):
    file = tmp_path / DEFAULT
    file.write_bytes((weights / DEFAULT).read_bytes()[:kept])
    with pytest.raises(ResightError, match=f"{DEFAULT}.*put a good copy there"):
        load(file).detect([photo])
