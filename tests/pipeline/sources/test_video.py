import csv
import io
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources import fingerprint, open_source
from resight.pipeline.sources.timeline import Timeline
from resight.pipeline.sources.video import VideoFile
from tests.support.paths import SHARED

ODD = SHARED / "data" / "odd-videos"
EXPECTED = (
    list(csv.DictReader((ODD / "expected.csv").read_text(encoding="utf-8").splitlines()))
    if ODD.is_dir()
    else []
)
READABLE = [row for row in EXPECTED if row["expected_outcome"] != "error"]
DECORD_READS = [
    "fragmented.mp4",
    "grey.mp4",
    "h264_bframes.mp4",
    "odd_321x193.mp4",
    "rot90.mp4",
    "rot180.mp4",
    "sar_4_3.mp4",
    "vfr.mp4",
    "vp9.webm",
    "한글 영상 파일.mp4",
]
PYAV, DECORD = SourceConfig(), SourceConfig(decoder="decord")

each_readable = pytest.mark.parametrize("row", READABLE, ids=lambda row: row["file"])


def barcode(image):
    height, width, _ = image.shape
    bits = [image[int(0.42 * height), int((bit + 0.5) * width / 10), 1] > 128 for bit in range(10)]
    return sum(int(on) << bit for bit, on in enumerate(bits))


def summary(frames):
    return [(frame.number, frame.time, barcode(frame.image)) for frame in frames]


def write_video(path, *, tags=None, turn=None, seed=0):
    """Twelve frames of 64x48, white in the top left corner."""
    with av.open(str(path), "w") as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        if turn:
            stream.set_display_rotation(**turn)
        for number in range(12):
            image = np.full((48, 64, 3), 5 * number + seed, np.uint8)
            image[:16, :16] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    return path


@each_readable
def test_odd_video_gives_what_is_expected(row, caplog):
    source = open_source(ODD / row["file"], PYAV)
    frames = list(source.frames())

    assert [frame.number for frame in frames] == list(range(1, int(row["expected_frames"]) + 1))
    assert f"{source.width}x{source.height}" == row["displayed_size"]
    assert {frame.image.shape for frame in frames} == {(source.height, source.width, 3)}
    assert all(frame.image.flags.c_contiguous for frame in frames)
    assert frames[0].time == 0
    assert frames[-1].time == pytest.approx(float(row["last_ts"]), abs=1e-3)
    assert all(earlier.time < later.time for earlier, later in pairwise(frames))
    assert frames[0].image[2, 2].min() > 200
    assert barcode(frames[0].image) == int(row["first_barcode"])
    assert barcode(frames[-1].image) == int(row["last_barcode"])
    assert source.fps == 30
    assert bool(caplog.messages) == (row["expected_outcome"] == "warn")
    assert len(set(caplog.messages)) == len(caplog.messages)


@each_readable
def test_odd_video_resumes_on_the_right_frame(row):
    full = summary(open_source(ODD / row["file"], PYAV).frames())
    source = open_source(ODD / row["file"], PYAV)

    assert summary(source.frames(50)) == full[49:]
    assert summary(source.frames(len(full) + 1)) == []
    for number, seconds, _ in [*full[1::19], *full[28:32], *full[58:62], full[-1]]:
        resumed = islice(source.frames(number, seconds), 4)
        assert summary(resumed) == full[number - 1 : number + 3]


def test_resuming_at_a_known_time_decodes_little(data, monkeypatch):
    source = open_source(data / "odd-videos/h264_bframes.mp4", PYAV)
    last = list(source.frames())[-1]
    decoded = []
    decode = VideoFile._decode
    monkeypatch.setattr(
        VideoFile, "_decode", lambda *args: (decoded.append(item) or item for item in decode(*args))
    )

    assert np.array_equal(next(source.frames(last.number, last.time)).image, last.image)
    assert len(decoded) <= 30


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("audio_only.mp4", "has no video"),
        ("trunc_no_moov.mp4", "damaged or unfinished"),
        ("zero_bytes.mp4", "is empty"),
        ("absent.mp4", "No such file"),
        ("../people/TUD-Campus/gt.txt", "has no video"),
    ],
)
def test_unreadable_file_is_named(data, name, cause):
    with pytest.raises(ResightError, match=f"{name}.*{cause}"):
        open_source(data / "odd-videos" / name, PYAV)


@pytest.mark.parametrize("side", [8200, 16000])
def test_oversized_video_is_refused_from_its_header(tmp_path, side):
    path = tmp_path / "huge.y4m"
    path.write_bytes(f"YUV4MPEG2 W{side} H{side} F25:1 Ip A1:1 C420\nFRAME\n".encode())
    with pytest.raises(ResightError, match="over the limit of 67 megapixels"):
        open_source(path, PYAV)


def test_name_with_a_colon_is_a_file(tmp_path, monkeypatch):
    write_video(tmp_path / "door12:30.mp4")
    monkeypatch.chdir(tmp_path)
    assert len(list(open_source(Path("door12:30.mp4"), PYAV).frames())) == 12


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("hflip", [False, True])
def test_turned_and_mirrored_video_is_shown_upright(tmp_path, degrees, hflip):
    stored = next(open_source(write_video(tmp_path / "plain.mp4"), PYAV).frames()).image
    turned = write_video(tmp_path / "turned.mp4", turn={"degrees": degrees, "hflip": hflip})
    expected = np.rot90(stored, degrees // 90)[:, :: -1 if hflip else 1]
    assert np.array_equal(next(open_source(turned, PYAV).frames()).image, expected)


def test_rate_setting_times_only_a_video_without_timestamps(data):
    config = SourceConfig(fps=10)
    assert next(open_source(data / "odd-videos/raw.h264", config).frames(11)).time == 1
    assert next(open_source(data / "odd-videos/grey.mp4", config).frames(31)).time == 1


def test_jitter_in_timestamps_does_not_shift_later_frames():
    timeline = Timeline(10, None, lambda *_: None)
    times = [timeline.place(Fraction(tenths, 10)) for tenths in [50, 51, 51, 53, 52, 55]]
    assert times == [0, 0.1, 0.15, 0.3, 0.35, 0.5]


@pytest.mark.parametrize(
    ("recorded", "settings", "expected"),
    [
        ("2024-05-01T09:00:00Z", {}, datetime(2024, 5, 1, 9, tzinfo=UTC)),
        ("1970-01-01T00:00:07Z", {}, None),
        (None, {}, None),
        (
            "2024-05-01T09:00:00Z",
            {"start": datetime(2025, 1, 1, 12), "timezone": ZoneInfo("Asia/Seoul")},
            datetime(2025, 1, 1, 3, tzinfo=UTC),
        ),
        (
            None,
            {"start": datetime(2025, 1, 1, 12, tzinfo=UTC), "timezone": ZoneInfo("Asia/Seoul")},
            datetime(2025, 1, 1, 12, tzinfo=UTC),
        ),
        (
            None,
            {"start": datetime(2025, 1, 1, 12)},
            datetime.fromtimestamp(time.mktime((2025, 1, 1, 12, 0, 0, 0, 0, -1)), UTC),
        ),
    ],
)
def test_start_clock(tmp_path, recorded, settings, expected):
    path = write_video(tmp_path / "dated.mp4", tags=recorded and {"creation_time": recorded})
    start = open_source(path, SourceConfig(**settings)).start
    assert start == expected
    assert start is None or start.tzinfo is UTC


def test_video_is_known_by_its_content(tmp_path):
    original = write_video(tmp_path / "a.mp4")
    copy = shutil.copy(original, tmp_path / "b.mp4")
    other = write_video(tmp_path / "c.mp4", seed=1)
    prints = [open_source(path, PYAV).fingerprint for path in (original, copy, other)]
    assert prints[0] == prints[1] != prints[2]


def test_large_file_is_sampled_from_end_to_end(tmp_path):
    path, size = tmp_path / "large", 2**30
    prints = set()
    with path.open("wb", buffering=0) as file:
        file.truncate(size)
        for offset, length in [(0, 0), (100, 1), (size - 100, 1), (size // 3, 2**21), (size, 1)]:
            file.seek(offset)
            file.write(b"x" * length)
            prints.add(fingerprint.fingerprint_file(path))
    assert len(prints) == 5


def test_standard_input_is_read_once(data, monkeypatch):
    path = data / "odd-videos/start_offset.ts"
    feed = "import shutil, sys; shutil.copyfileobj(open(sys.argv[1], 'rb'), sys.stdout.buffer)"
    prints = {open_source(path, PYAV).fingerprint}
    for _ in range(2):
        with subprocess.Popen([sys.executable, "-c", feed, path], stdout=subprocess.PIPE) as pipe:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe.stdout))
            source = open_source(Path("-"), PYAV)
            assert summary(source.frames()) == summary(open_source(path, PYAV).frames())
            with pytest.raises(ResightError, match="only once"):
                next(source.frames())
        prints.add(source.fingerprint)
    assert len(prints) == 3


def test_empty_standard_input_is_refused(monkeypatch):
    with Path(os.devnull).open() as empty:
        monkeypatch.setattr(sys, "stdin", empty)
        with pytest.raises(ResightError, match="standard input holds no readable video"):
            open_source(Path("-"), PYAV)


@pytest.fixture
def decord():
    pytest.importorskip("torch")
    pytest.importorskip("decord")


@each_readable
def test_decord_matches_pyav_or_refuses(row, decord, monkeypatch):
    monkeypatch.setattr("resight.pipeline.sources.decord_video.BATCH_BYTES", 2**21)
    path = ODD / row["file"]
    try:
        frames = list(open_source(path, DECORD).frames(38))
    except ResightError as error:
        assert row["file"] not in DECORD_READS
        assert row["file"] in str(error) and "source.decoder: pyav" in str(error)
    else:
        reference = list(open_source(path, PYAV).frames(38))
        assert summary(frames) == summary(reference)
        assert np.abs(frames[-1].image.astype(int) - reference[-1].image).mean() < 1


def test_absent_decord_is_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(ResightError, match="decord is not installed"):
        open_source(write_video(tmp_path / "a.mp4"), DECORD)
