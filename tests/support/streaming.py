"""Real stream servers on loopback, and staged clips for them to play."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "127.0.0.1"
USER, PASSWORD, TOKEN = "viewer", "hunter2secret", "t0kensecret"
PATIENCE = 40  # seconds; only a failing test waits this long
FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "quiet"]

MEDIAMTX = """
logLevel: error
rtspAddress: {host}:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: any, permissions: [{{action: publish}}]}}
  - {{user: {user}, pass: {password}, permissions: [{{action: read}}]}}
paths:
  all_others:
"""


def wait_for(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def play(clip, *output, loops=-1, **options):
    """ffmpeg, sending a clip in real time."""
    command = [*FFMPEG, "-re", "-stream_loop", str(loops), "-i", clip, *output]
    return subprocess.Popen(command, **options)


class Rtsp:
    """MediaMTX, which wants a password, with ffmpeg publishing to it."""

    def __init__(self, folder):
        self.port, self.processes = free_port(), []
        self._settings = folder / "mediamtx.yml"
        self._settings.write_text(
            MEDIAMTX.format(host=HOST, port=self.port, user=USER, password=PASSWORD)
        )

    def url(self, path, password=PASSWORD):
        return f"rtsp://{USER}:{password}@{HOST}:{self.port}/{path}?token={TOKEN}"

    def start(self, **clips):
        self.processes.append(subprocess.Popen([shutil.which("mediamtx"), self._settings]))
        wait_for(self._listens)
        for path, clip in clips.items():
            target = f"rtsp://{HOST}:{self.port}/{path}"
            self.processes.append(
                play(clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", target)
            )

    def stop(self):
        while self.processes:
            process = self.processes.pop(0)
            process.kill()
            process.wait()

    def _listens(self):
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True
        return False


class Http(ThreadingHTTPServer):
    """Answers with `page` if there is one, or else with a clip, while it is `flowing`."""

    def __init__(self, clip=None, output=("-c", "copy", "-f", "mpegts"), page=None, tls=None):
        super().__init__((HOST, 0), _Handler)
        self.clip, self.output, self.page = clip, output, page
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.flowing, self.requests = True, []
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://{USER}:{PASSWORD}@{HOST}:{self.server_port}/live?token={TOKEN}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(time.monotonic())
        status, body = server.page or (200, None)
        self.send_response(status)
        if body is not None:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body) if body is not None else self._stream(server)

    def _stream(self, server):
        with play(server.clip, *server.output, "-", stdout=subprocess.PIPE, bufsize=0) as ffmpeg:
            try:
                while data := ffmpeg.stdout.read(65536):
                    if server.flowing:
                        self.wfile.write(data)
                    elif not self._still_there():
                        return
            finally:
                ffmpeg.kill()

    def _still_there(self):
        with suppress(BlockingIOError):
            return self.connection.recv(1, socket.MSG_DONTWAIT)
        return True

    def log_message(self, *_):
        pass
