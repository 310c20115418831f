import shutil

import numpy as np
import PIL.Image
import pytest

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources import open_source, read_image

AT_FIVE = SourceConfig(fps=5)
EXIF_ORIENTATION, TURN_CLOCKWISE = 0x0112, 6


def write_frames(folder, name="{}.png"):
    """Twelve frames of 32x24, whose red is their number."""
    folder.mkdir(parents=True)
    for number in range(1, 13):
        PIL.Image.new("RGB", (32, 24), (number, 0, 0)).save(folder / name.format(number))
    return folder


def summary(frames):
    return [(frame.number, frame.time, frame.image[0, 0, 0]) for frame in frames]


def test_frames_come_in_natural_order_without_stray_files(tmp_path):
    folder = write_frames(tmp_path / "부엌", "장면 {}.PNG")
    for stray in ("Thumbs.db", "notes.txt", "._장면 1.PNG"):
        (folder / stray).write_text("stray")
    (folder / "rejects.png").mkdir()

    source = open_source(folder, AT_FIVE)

    assert (source.name, source.width, source.height) == ("부엌", 32, 24)
    assert (source.expected_frames, source.start) == (12, None)
    assert summary(source.frames()) == [(n, (n - 1) / 5, n) for n in range(1, 13)]
    assert summary(source.frames(10)) == summary(source.frames())[9:]


@pytest.mark.parametrize("named", ["MOT17-02", "MOT17-02/img1"])
def test_mot_sequence_gives_its_rate(tmp_path, named):
    write_frames(tmp_path / "MOT17-02/img1")
    (tmp_path / "MOT17-02/seqinfo.ini").write_text("[Sequence]\nimDir=img1\nframeRate=14\n")
    source = open_source(tmp_path / named, SourceConfig())
    assert (source.name, source.fps, source.expected_frames) == ("MOT17-02", 14, 12)
    assert open_source(tmp_path / named, AT_FIVE).fps == 5


@pytest.mark.parametrize(
    "info", [None, "nonsense", "[Sequence]\nframeRate=0", "[Sequence]\nframeRate=nan"]
)
def test_folder_without_a_rate_is_refused(tmp_path, info):
    folder = write_frames(tmp_path / "frames")
    if info:
        (folder / "seqinfo.ini").write_text(info)
    with pytest.raises(ResightError, match=r"no frame rate.*source\.fps"):
        open_source(folder, SourceConfig())


def test_folder_without_frames_is_refused(tmp_path):
    with pytest.raises(ResightError, match="holds no frames"):
        open_source(tmp_path, AT_FIVE)


def test_damaged_and_resized_frames_warn_once_each(tmp_path, caplog):
    folder = write_frames(tmp_path / "frames")
    for number in (3, 4):
        (folder / f"{number}.png").write_bytes(b"")
        PIL.Image.new("L", (64, 64)).save(folder / f"{number + 5}.png")

    frames = list(open_source(folder, AT_FIVE).frames())

    assert [frame.number for frame in frames] == [1, 2, *range(5, 13)]
    assert {frame.image.shape for frame in frames} == {(24, 32, 3)}
    assert len(caplog.messages) == 2


def test_folder_is_known_by_its_content(tmp_path):
    original = write_frames(tmp_path / "a", "{}.bmp")
    renamed = write_frames(tmp_path / "b", "frame{:03}.bmp")
    edited = shutil.copytree(original, tmp_path / "c")
    shutil.copy(edited / "5.bmp", edited / "6.bmp")
    prints = [open_source(folder, AT_FIVE).fingerprint for folder in (original, renamed, edited)]
    assert prints[0] == prints[1] != prints[2]


def test_photo_is_turned_upright(tmp_path):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    exif = PIL.Image.Exif()
    exif[EXIF_ORIENTATION] = TURN_CLOCKWISE
    PIL.Image.fromarray(stored).save(tmp_path / "사진.jpg", exif=exif)
    assert np.allclose(read_image(tmp_path / "사진.jpg"), np.rot90(stored, -1), atol=4)


@pytest.mark.parametrize(
    ("mode", "grey"), [("L", 128), ("RGBA", (128, 128, 128, 255)), ("I;16", 128 * 256)]
)
def test_photo_of_any_depth_becomes_rgb(tmp_path, mode, grey):
    PIL.Image.new(mode, (4, 2), grey).save(tmp_path / "photo.png")
    assert np.array_equal(read_image(tmp_path / "photo.png"), np.full((2, 4, 3), 128))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"words", "not a picture"),
        (b"P6 64 64 255\n", "damaged"),
        (b"P6 10000 10000 255\n", "over the limit"),
        (b"P6 60000 60000 255\n", "over the limit"),
    ],
)
def test_bad_photo_is_named(tmp_path, content, cause):
    path = tmp_path / "photo.ppm"
    if content:
        path.write_bytes(content)
    with pytest.raises(ResightError, match=f"photo.ppm.*{cause}"):
        read_image(path)
