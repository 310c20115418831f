"""Live cameras through the command line."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from resight.app import cli
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.pipeline.sources import open_source, pipes
from tests.support.streaming import FFMPEG, HOST, PASSWORD, TOKEN, Http, free_port, play

RESIGHT = [sys.executable, "-c", "import sys, resight.app.cli as cli; sys.exit(cli.main())"]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def launch(cheap):
    runs = []

    def start(*arguments, **options):
        settings = [word for setting in cheap for word in ("--set", setting)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*RESIGHT, "run", *arguments, *settings, "--events", "-"]
        runs.append(subprocess.Popen(command, **pipes, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()


def hear(run, **wanted):
    """The next event with these fields."""
    return next(e for e in map(json.loads, run.stdout) if wanted.items() <= e.items())


def test_a_kill_leaves_a_sound_memory_and_sigterm_ends_cleanly(launch, clips):
    with Http(clips["cup"]) as server:
        zones = "{table: [[0, 0], [320, 0], [320, 240], [0, 240]]}"
        Path("job.yaml").write_text(f"cameras:\n  desk: {{url: '{server.url}', zones: {zones}}}\n")
        run = launch("-c", "job.yaml")
        first = hear(run, type="new", camera="desk")
        run.kill()
        said = run.communicate()[1]
        assert Memory().check() == []
        assert first["id"] in [event.id for event in Memory().events()]

        run = launch(f"desk={server.url}", "-c", "job.yaml")
        assert hear(run, type="seen_before")["object_id"] == first["object_id"]
        run.terminate()
        said += run.communicate()[1]
    assert run.returncode == 0
    assert "desk: video 2, " in said and " dropped. 1 object" in said
    assert [video.finished for video in Memory().videos()] == [True, True]
    assert [thing.id for thing in Memory().objects(zone="table")] == [first["object_id"]]
    assert Memory().check() == []
    stored = b"".join(path.read_bytes() for path in Path().glob("resight.db*"))
    for secret in PASSWORD, TOKEN:
        assert secret not in said and secret.encode() not in stored


def test_ctrl_c_ends_a_pipe_that_has_gone_silent(launch, clips):
    with play(clips["cat"], "-c", "copy", "-f", "mpegts", "-", stdout=subprocess.PIPE) as ffmpeg:
        try:
            run = launch("-", "--set", "source.live=true", stdin=ffmpeg.stdout)
            hear(run, type="new", label="cat")
            ffmpeg.send_signal(signal.SIGSTOP)
            run.send_signal(signal.SIGINT)
            said = run.communicate()[1]
        finally:
            ffmpeg.kill()
    assert (run.returncode, "Traceback" in said) == (130, False)
    assert [(video.name, video.finished) for video in Memory().videos()] == [("stdin", True)]


def test_a_piped_recording_loses_nothing_by_being_looked_at(clips):
    os.mkfifo(pipe := Path("pipe"))
    with subprocess.Popen([*FFMPEG, "-y", "-i", clips["cup"], "-c", "copy", "-f", "mpegts", pipe]):
        assert not pipes.comes_in_real_time(pipe)
    assert len(list(open_source(pipe, SourceConfig()).frames())) == 20


@pytest.mark.parametrize(("speed", "live"), [(1, True), (4, False), (0.3, False)])
def test_a_pipe_is_live_if_it_comes_in_real_time(speed, live, monkeypatch):
    clock = [100.0]

    def stamps(_):
        for frame in range(1000):
            clock[0] += 0.1 / speed if frame > 50 else 0  # a backlog comes first
            yield frame / 10

    monkeypatch.setattr(pipes, "monotonic", lambda: clock[0])
    monkeypatch.setattr(pipes.Pipe, "_stamps", stamps)
    assert pipes.comes_in_real_time(Path(os.devnull)) == live
    pipes.peeked(Path(os.devnull)).close()


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("{url} clip.mp4", "run files on their own"),
        ("{url} --render out.mp4", "not for live cameras"),
        ("{url} {url} --set camera=door", "two cameras are called door"),
        ("--set camras.door={url}", "did you mean 'cameras'"),
        ("--set cameras.door.uri={url}", "the keys url and zones"),
        ("--set cameras={url}", "cameras cannot be"),
        ("--set videos={url}", "under `cameras`"),
        ("door=rtps:/me:{password}@nowhere", "cannot read"),
        ("me:{password}@nowhere/a", "cannot read"),
        ("-c {url}", "no preset or file"),
        ("{url} --set retention.age=30", "such as 90s"),
    ],
)
def test_mistakes_get_one_line_without_the_password(line, advice, capsys):
    url = f"rtsp://me:{PASSWORD}@{HOST}:{free_port()}/a?token={TOKEN}"
    assert cli.main(["run", *line.format(url=url, password=PASSWORD).split()]) == 2
    said = capsys.readouterr().err
    assert advice in said and said.count("\n") == 1
    assert PASSWORD not in said and TOKEN[:4] not in said
