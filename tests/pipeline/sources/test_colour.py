"""Whatever the coding of its colours, a video gives the right ones or one clear error."""

import shutil
import subprocess
import threading
from contextlib import suppress

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from skimage import data as photos

from resight.configs import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.runners.live.address import Address
from resight.pipeline.runners.live.camera import Camera
from resight.pipeline.sources import open_source
from resight.pipeline.sources.display import Display
from tests.support.streaming import FFMPEG, PASSWORD, Http

PHOTO = np.ascontiguousarray(photos.coffee()[100:292, 200:456])
HEIGHT, WIDTH = PHOTO.shape[:2]
UPRIGHT = Display((WIDTH, HEIGHT), transposed=False, mirror_x=False, mirror_y=False, name="it")


@pytest.fixture
def encode(tmp_path):
    """A video of the photo, converted by zimg, which shares no code with the decoder."""
    if (
        not shutil.which("ffmpeg")
        or b"zscale" not in subprocess.getoutput("ffmpeg -filters").encode()
    ):
        pytest.skip("needs ffmpeg with zscale")

    def video(zscale, pixels="yuv444p", tags=""):
        path = tmp_path / "clip.mp4"
        source = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r 10 -i -"
        coding = f"-vf format=gbrp,zscale={zscale},format={pixels} {tags} -c:v libx264 -qp 0"
        command = [*FFMPEG, *source.split(), *coding.split(), path]
        subprocess.run(command, input=PHOTO.tobytes() * 10, check=True)
        return path

    return video


def error_of(image):
    """The mean difference from the photo, in levels of 255."""
    assert image.dtype == np.uint8
    return np.abs(image.astype(int) - PHOTO).mean()


def first_image(path):
    return next(open_source(path, SourceConfig()).frames()).image


def show(planes, pixels, **tags):
    picture = av.VideoFrame(WIDTH, HEIGHT, pixels)
    for plane, samples in zip(picture.planes, planes, strict=True):
        plane.update(np.ascontiguousarray(samples))
    for tag, value in tags.items():
        setattr(picture, tag, value)
    return UPRIGHT.show(picture, VideoReformatter())


@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize(
    ("pixels", "most"), [("yuv444p", 0.6), ("yuv444p10le", 0.1), ("yuv420p", 2)]
)
def test_ycgco_has_the_right_colours(encode, levels, pixels, most):
    path = encode(f"m=ycgco:r={levels}", pixels, f"-colorspace ycgco -color_range {levels}")
    assert error_of(first_image(path)) < most


@pytest.mark.parametrize(("matrix", "extra_bits"), [(16, 2), (17, 1)])
def test_reversible_ycgco_is_exact_but_for_rounding(matrix, extra_bits):
    red, green, blue = (PHOTO * ((2 ** (10 - extra_bits) - 1) / 255)).round().astype(int).T
    orange = red - blue
    between = blue + (orange >> 1)
    greenness = green - between
    planes = np.uint16([between + (greenness >> 1), greenness + 512, orange + 512])
    image = show(planes.transpose(0, 2, 1), "yuv444p10le", colorspace=matrix, color_range=2)
    assert np.abs(image.astype(int) - PHOTO).max() <= 1


@pytest.mark.parametrize("primaries", ["bt709", "bt2020", "smpte432"])
def test_a_matrix_that_is_derived_from_the_primaries(encode, primaries):
    zscale = f"m=chroma-derived-nc:pin={primaries}:p={primaries}:tin=709:t=709:r=tv"
    path = encode(zscale, tags=f"-colorspace chroma-derived-nc -color_primaries {primaries}")
    assert error_of(first_image(path)) < 1.5


@pytest.mark.parametrize("matrix", [10, 13])
def test_constant_luminance(matrix):
    coded = PHOTO / 255  # the formulas are those of ITU-R BT.2020
    linear = np.where(coded < 0.081, coded / 4.5, ((coded + 0.099) / 1.099) ** (1 / 0.45))
    luminance = linear @ [0.2627, 0.678, 0.0593]
    luma = np.where(luminance < 0.018, 4.5 * luminance, 1.099 * luminance**0.45 - 0.099)
    blue, red = coded[..., 2] - luma, coded[..., 0] - luma
    blue, red = blue / np.where(blue > 0, 1.5816, 1.9404), red / np.where(red > 0, 0.9936, 1.7184)
    planes = np.uint8(np.round([16 + 219 * luma, 128 + 224 * blue, 128 + 224 * red]))
    assert error_of(show(planes, "yuv444p", colorspace=matrix, color_primaries=9)) < 0.6


@pytest.mark.parametrize("pixels", ["yuv420p", "gbrp", "gray", "pal8"])
@pytest.mark.parametrize("tag", ["colorspace", "color_trc", "color_primaries"])
def test_only_the_matrices_of_hdr_are_refused(pixels, tag):
    refused = []
    for code in range(18 if tag == "colorspace" else 24):
        picture = av.VideoFrame(WIDTH, HEIGHT, pixels)
        setattr(picture, tag, code)
        try:
            assert UPRIGHT.show(picture, VideoReformatter()).shape == PHOTO.shape
        except ResightError:
            refused.append(code)
    assert refused == ([11, 14, 15] if (tag, pixels) == ("colorspace", "yuv420p") else [])


def test_each_pixel_format_is_shown_or_named_in_an_error():
    pictures = []
    for pixels in av.video.format.names:
        with suppress(av.FFmpegError, ValueError):  # those of hardware decoders
            pictures.append(av.VideoFrame(WIDTH, HEIGHT, pixels))
    assert len(pictures) > 200
    for picture in pictures:
        try:
            assert UPRIGHT.show(picture, VideoReformatter()).shape == PHOTO.shape
        except ResightError as error:
            assert picture.format.name in str(error)


def test_a_file_that_cannot_be_converted_is_refused_as_it_is_opened(encode):
    with pytest.raises(ResightError, match=r"clip\.mp4 has its colours in ICtCp.*BT\.709"):
        open_source(encode("m=709", tags="-colorspace ictcp"), SourceConfig())


@pytest.mark.parametrize("matrix", ["ycgco", "ictcp"])
def test_a_live_camera(encode, matrix):
    stop, news = threading.Event(), threading.Event()
    with Http(encode("m=ycgco:r=tv", tags=f"-colorspace {matrix}")) as server:
        camera = Camera(Address(server.url), "door", named=True)
        camera.start(stop, news.set)
        try:
            if matrix == "ycgco":
                assert news.wait(30) and error_of(camera.connections[0].take().image) < 0.6
            else:
                camera.join(30)
                assert "ICtCp" in camera.error and PASSWORD not in camera.error
        finally:
            stop.set()
