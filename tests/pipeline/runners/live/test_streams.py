"""Live cameras through the library, against real servers on loopback."""

import logging
import os
import shutil
import ssl
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import av
import pytest

from resight.configs import ResightError
from resight.memory import Memory
from resight.pipeline import Live
from resight.pipeline.runners.live import decoding
from resight.pipeline.runners.live.address import Address
from tests.support.streaming import FFMPEG, HOST, PASSWORD, TOKEN, Http, free_port, play, wait_for


def arrivals(live):
    kinds = "new", "seen_before", "unsure"
    return [(e.camera, e.type, e.label, e.object_id) for e in live.events if e.type in kinds]


@pytest.fixture(autouse=True)
def no_password_is_logged_or_stored(caplog, tmp_path):
    av.logging.set_level(av.logging.DEBUG)
    caplog.set_level(logging.DEBUG, "libav")
    yield
    av.logging.set_level(None)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("m.db*"))
    logged = " ".join(record.getMessage() for record in caplog.get_records("call"))
    for secret in PASSWORD, TOKEN:
        assert secret not in logged and secret.encode() not in stored


def test_ids_carry_over_a_restart_of_the_server_at_another_size(rtsp, clips, watching, pipeline):
    with watching({"door": rtsp.url("a"), "yard": rtsp.url("b")}) as live:
        rtsp.start(a=clips["cup"], b=clips["cat"])  # late: a camera may be off at first
        wait_for(lambda: len(arrivals(live)) == 2)
        rtsp.stop()
        wait_for(lambda: len(live.ended) == 2)
        rtsp.start(a=clips["large"], b=clips["cat"])
        wait_for(lambda: len(arrivals(live)) == 4)

    first, again = sorted(arrivals(live)[:2]), sorted(arrivals(live)[2:])
    assert [each[:3] for each in first] == [("door", "new", "cup"), ("yard", "new", "cat")]
    assert again == [(camera, "seen_before", *thing) for camera, _, *thing in first]
    memory = Memory(pipeline.db)
    assert {(v.width, v.finished, v.path) for v in memory.videos()} == {(320, True, None)}
    assert sorted(video.camera for video in memory.videos()) == ["door", "door", "yard", "yard"]
    assert [event.id for event in live.events] == sorted(event.id for event in memory.events())
    assert all(event.clock for event in live.events)
    assert memory.check() == []


def test_a_wrong_password_is_one_clear_error(rtsp, pipeline):
    rtsp.start()
    with pytest.raises(ResightError, match=rf"^{HOST}:\d+: access was refused") as error:
        Live(pipeline, [rtsp.url("a", password=f"not{PASSWORD}")]).run()
    assert error.value.__context__ is None
    assert list(Memory(pipeline.db).videos()) == []


def test_a_stall_is_noticed_and_outlived(clips, watching, pipeline, monkeypatch, caplog):
    monkeypatch.setattr("resight.pipeline.runners.live.address.READ_TIMEOUT_SECONDS", 2)
    with Http(clips["cup"]) as server, watching([server.url]) as live:
        wait_for(lambda: arrivals(live))
        server.flowing = False
        wait_for(lambda: live.ended)
        server.flowing = True
        wait_for(lambda: arrivals(live)[1:])
    assert arrivals(live)[:2] == [(None, "new", "cup", 1), (None, "seen_before", "cup", 1)]
    assert "the stream is silent" in caplog.text
    _, cameras = Memory(pipeline.db).sql("SELECT DISTINCT camera_id FROM main.videos")
    assert len(list(cameras)) == 1


def test_a_slow_run_drops_frames_and_stays_current(clips, watching):
    seen = []

    def dawdle(camera, result):
        seen.append((result.frame, result.time, time.monotonic() - camera.connections[0].origin))
        time.sleep(0.5)

    motion_jpeg = "-f", "mpjpeg"  # it has no timestamps, and FFmpeg assumes 25 frames a second
    with Http(clips["cup"], motion_jpeg) as server, watching([server.url], dawdle) as live:
        wait_for(lambda: len(seen) >= 10)
    [camera], (frame, seconds, now) = live.cameras, seen[-1]
    assert camera.dropped >= frame - len(seen) > 2 * len(seen)
    assert frame / seconds == pytest.approx(10, rel=0.4)
    assert seconds > now / 2  # a queue would have kept it at a fifth


def test_waits_between_tries_double_and_others_go_on(clips, watching, monkeypatch, caplog):
    monkeypatch.setattr("resight.pipeline.runners.live.camera.MIN_RETRY_SECONDS", 0.1)
    with (
        Http(page=(503, b"")) as down,
        Http(page=(403, b"")) as locked,
        Http(clips["cat"]) as up,
        watching({"down": down.url, "locked": locked.url, "up": up.url}) as live,
    ):
        wait_for(lambda: arrivals(live) and down.requests[5:])
    waits = [later - earlier for earlier, later in pairwise(down.requests)]
    assert all(wait >= 0.1 * 2**n for n, wait in enumerate(waits))
    assert caplog.text.count("down: ") == caplog.text.count("locked: access was refused") == 1
    assert [bool(camera.error) for camera in live.cameras] == [False, True, False]


def test_hls_is_played_out_evenly(clips, watching, tmp_path):
    (site := tmp_path / "site").mkdir()
    files = partial(SimpleHTTPRequestHandler, directory=site)
    segments = "-c", "copy", "-f", "hls", "-hls_time", "1", site / "live.m3u8"
    times = []
    with ThreadingHTTPServer((HOST, 0), files) as server, play(clips["cup"], *segments) as ffmpeg:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{HOST}:{server.server_port}/live.m3u8"
        try:
            with watching(
                [url], lambda _, result: times.append((result.frame, result.time))
            ) as live:
                wait_for(lambda: arrivals(live))
        finally:
            ffmpeg.kill()
            server.shutdown()
    assert all(b[1] - a[1] > 0.05 * (b[0] - a[0] - 1) for a, b in pairwise(times))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_must_be_trusted(clips, watching, tmp_path, monkeypatch, caplog):
    make = f"openssl req -x509 -nodes -keyout key -out cert -subj /CN={HOST} -addext"
    subprocess.run([*make.split(), f"subjectAltName=IP:{HOST}"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Http(clips["cup"], tls=tls) as server, watching([server.url]) as live:
        wait_for(lambda: "SSL_CERT_FILE" in caplog.text)
        assert server.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        wait_for(lambda: live.cameras[0].connected)


def test_a_recording_on_a_server_is_refused(clips, pipeline):
    remux = [*FFMPEG, "-i", clips["cup"], "-c", "copy", "-f", "mpegts", "-"]
    with (
        Http(page=(200, subprocess.check_output(remux))) as server,
        pytest.raises(ResightError, match="is a recording"),
    ):
        Live(pipeline, [server.url]).run()


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_that_changes_size_keeps_its_video_and_ends(clips, watching, tmp_path, caplog):
    os.mkfifo(pipe := tmp_path / "pipe")
    sizes = []
    with watching({"desk": str(pipe)}, lambda _, r: sizes.append(r.in_view)) as live:
        with pipe.open("wb") as file:
            with play(clips["moved"], "-c", "copy", "-f", "mpegts", "-", stdout=file) as ffmpeg:
                wait_for(lambda: arrivals(live))
                ffmpeg.terminate()
            play(clips["large"], "-c", "copy", "-f", "mpegts", "-", stdout=file, loops=0).wait()
        wait_for(live.done.is_set)
    assert "now 640x480; scaling to 320x240" in caplog.text
    assert [(summary.video.objects, summary.video.finished) for summary in live.ended] == [
        (1, True)
    ]


def test_a_webcam_is_opened_as_a_device(clips, watching, pipeline, monkeypatch):
    """FFmpeg's filter device stands in for the hardware."""
    graph = f"movie={clips['cat'].with_suffix('.png')},loop=-1:1,setpts=N/10/TB,realtime"
    devices = dict.fromkeys(["linux", "darwin", "win32"], ("lavfi", "{}"))
    monkeypatch.setattr("resight.pipeline.runners.live.address.WEBCAMS", devices)
    with watching({"desk": f"webcam:{graph}"}) as live:
        assert wait_for(lambda: arrivals(live)) == [("desk", "new", "cat", 1)]


def test_a_missing_webcam_is_an_error(pipeline):
    with pytest.raises(ResightError, match=r"^webcam:987: cannot read it"):
        Live(pipeline, ["webcam:987"]).run()


def test_decoding_that_falls_behind_skips_to_a_keyframe(clips, monkeypatch):
    clock, decode = [0.0], decoding._decode

    def slowly(*arguments):
        clock[0] += 0.3  # three frames' time
        return decode(*arguments)

    monkeypatch.setattr(decoding, "monotonic", lambda: clock[0])
    monkeypatch.setattr(decoding, "_decode", slowly)
    with av.open(clips["cup"]) as container:
        pictures = list(decoding.pictures(container, container.streams.video[0]))
    assert len(pictures) == 20 and clock[0] < 2 + 2 * decoding.MAX_DECODE_LAG_SECONDS
    assert all(now.key_frame for before, now in pairwise(pictures) if now and not before)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        (f"rtsp://me:{PASSWORD}@{HOST}:554/a", f"{HOST}:554"),
        (f"rtsp://me:p@{PASSWORD}@{HOST}/a", HOST),
        (f"rtsp://{HOST}/user=me_password={PASSWORD}_channel=1", HOST),
        (f"https://[::1]:8443/v?pwd={PASSWORD}", "[::1]:8443"),
        (f"rtsp://me:a/{PASSWORD}@{HOST}/a", None),
        (f"rtsp://me:12#{PASSWORD}@{HOST}/a", None),
        (f"rtsp://me:12?{PASSWORD}@{HOST}/a", None),
        (f"rtsp://me:{PASSWORD}", None),
        (f"rtsp:/me:{PASSWORD}@{HOST}", None),
        (f"ftp://me:{PASSWORD}@{HOST}/a", None),
    ],
)
def test_only_the_host_of_an_address_is_shown(address, name):
    if name:
        assert Address(address).name == name
    else:
        with pytest.raises(ResightError) as error:
            Address(address)
        assert PASSWORD not in str(error.value)


def test_cameras_get_different_names(pipeline):
    url = f"rtsp://{HOST}:{free_port()}"
    names = [camera.name for camera in Live(pipeline, [f"{url}/a", f"{url}/b"]).cameras]
    assert names[1] == f"{names[0]} #2"
    with pytest.raises(ResightError, match="two cameras are called door"):
        Live(pipeline, [("door", f"{url}/a"), ("door", f"{url}/b")])
