"""How long after a thing's arrival does its verdict come, with the default detector?

    python -m benchmarks.runners.live --cameras 2
    python -m benchmarks.runners.live --video ../shared/data/people/EPFL-terrace1-c0/video.mp4

A server on loopback sends H.264 at 25 frames a second. By default that is a staged clip in which
a cup and a cat come and go, and the delay runs from the sending of a thing's first frame to the
callback. In another video it runs from the first frame in which the thing was detected.
"""

import argparse
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from skimage import data as photos

from resight.configs import load_config
from resight.memory.records import VERDICTS, Event
from resight.pipeline import Live, Pipeline
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources.frame import Frame

FPS = 25
PROMISE = 3.0  # seconds
FIRST, EVERY, STAY = 4.0, 3.72, 3.2  # seconds; the two take turns
THINGS = (photos.coffee()[:, 70:490], photos.chelsea())


def staged(seconds: float) -> Iterator[Frame]:
    for index in range(round(seconds * FPS)):
        image = np.full((480, 640, 3), 200, np.uint8)
        turn, age = divmod(index / FPS - FIRST, EVERY)
        if turn >= 0 and age < STAY:
            left, photo = 20 + 300 * (int(turn) % 2) + round(8 * age), THINGS[int(turn) % 2]
            image[120:360, left : left + 280] = cv2.resize(photo, (280, 240))
        yield Frame(index + 1, index / FPS, image)


class Server(ThreadingHTTPServer):
    def __init__(self, video: Path) -> None:
        super().__init__(("127.0.0.1", 0), Sender)
        self.video, self.began = video, 0.0
        self.url = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Sender(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.server.began = time.time()
        at_once = {"flush_packets": "1"}
        with (
            suppress(OSError, av.FFmpegError),
            av.open(self.server.video) as source,
            av.open(self.wfile, "w", "mpegts", container_options=at_once) as out,
        ):
            stream = out.add_stream_from_template(source.streams.video[0])
            for packet in source.demux(video=0):
                if packet.size:
                    due = self.server.began + float(packet.dts * packet.time_base)
                    time.sleep(max(0, due - time.time()))
                    packet.stream = stream
                    out.mux(packet)

    def log_message(self, *_: object) -> None:
        pass


def measure(pipeline: Pipeline, video: Path, cameras: int, seconds: float, known: bool) -> None:
    with av.open(video) as container:  # so that the network's compiling is not in the figures
        pipeline.detectors.detect([next(container.decode(video=0)).to_ndarray(format="rgb24")])
    servers = {f"camera {n + 1}": Server(video) for n in range(cameras)}
    live, delays = Live(pipeline, {name: server.url for name, server in servers.items()}), []

    def on_event(event: Event) -> None:
        if event.type in VERDICTS and event.camera and event.clock:
            arrival, began = event.clock.timestamp(), servers[event.camera].began
            if known:
                turn = (arrival - began - FIRST + (EVERY - STAY) / 2) // EVERY
                arrival = began + FIRST + turn * EVERY
            delays.append(time.time() - arrival)
            if delays[-1] > PROMISE:
                print(f"late: {event.type} {event.label} at {event.time} s, {delays[-1]:.2f} s")

    threading.Timer(seconds, live.stop).start()
    live.run(on_event)
    for camera in live.cameras:
        rate = (camera.frames - camera.dropped) / camera.frames * FPS
        print(
            f"{camera.name}: {camera.dropped} of {camera.frames} dropped, {rate:.1f} run a second"
        )
    median, most = np.percentile(delays, [50, 100])
    print(f"{len(delays)} verdicts after {median:.2f} s (median), {most:.2f} s at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, help="of people, in H.264 at 25 frames a second")
    parser.add_argument("--cameras", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=34)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    config = load_config(
        "default", [f"classes={'person' if args.video else '[cup, cat]'}", *args.set]
    )
    with TemporaryDirectory() as folder:
        if not args.video:
            write_video(staged(args.seconds + 2), Path(folder, "staged.mp4"), FPS)
        video, pipeline = (
            args.video or Path(folder, "staged.mp4"),
            Pipeline(config, f"{folder}/m.db"),
        )
        measure(pipeline, video, args.cameras, args.seconds, known=not args.video)
