"""No command damages a file that it did not make, and a memory's files are private."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from resight.app.output.event_log import event_log
from resight.memory import Memory
from tests.support.days import film_day
from tests.support.memories import building, kitchen
from tests.support.paths import ROOT

RUN = "run mon.mp4 --detections mon.txt --set embedder=stripes"
RELEASED = ROOT / "tests/memory/released/0001.db"

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day in "mon", "tue":
        film_day(tmp_path / f"{day}.mp4", day)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def modes(pattern):
    return {stat.S_IMODE(path.stat().st_mode) for path in Path().glob(pattern)}


@pytest.mark.parametrize(
    ("line", "precious"),
    [
        (f"{RUN} --render tue.mp4", None),
        (f"{RUN} --render notes.mkv", "notes.mkv"),
        (f"{RUN} --events tue.mp4", None),
        (f"{RUN} --events mon.mp4", None),
        (f"{RUN} --events mon.txt", None),
        (f"{RUN} --events other.jsonl", "other.jsonl"),
        (f"{RUN} --events resight.db", None),
        (f"{RUN} --events resight.db-wal", None),
        (f"{RUN} --events out.mp4 --render out.mp4", None),
        (f"{RUN} --db tue.mp4", None),
        (f"{RUN} --db poetry", "poetry.lock"),
        (f"{RUN} --db my", "my-journal"),
        ("demo --keep .", "resight-demo.mp4"),
        ("train --output .", "model.safetensors"),
        ("evaluate mon.txt --tracks mon.txt --fps 5 --report index.html", "index.html"),
    ],
)
def test_what_resight_did_not_make_is_left_alone(resight, line, precious):
    if precious:
        Path(precious).write_text('{"video": "mine"}\n')
    before = contents()
    said = resight(line, 2).err
    assert said.count("\n") == 1 and (precious or line.split()[-1]) in said
    assert contents() == before


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_its_own_output_and_an_empty_file_are_replaced(resight, suffix):
    Path(f"out{suffix}").touch(0o600)
    for _ in range(2):
        resight(f"{RUN} --render out{suffix} --events log --redo")
    assert Path(f"out{suffix}").stat().st_size
    assert modes("out.*") == {0o600} or os.name != "posix"
    videos = [json.loads(line)["video"] for line in Path("log").read_text().splitlines()]
    assert set(videos) == {1, 2}


def test_crops_and_reports_replace_only_their_own_kind(resight):
    resight(RUN)
    Path("gt.txt").write_text("1,1,16,21,36,90,1\n")
    for _ in range(2):
        resight("export --format crops --folder crops")
        resight("evaluate gt.txt --video mon.mp4 --report report.html")
    next(Path("crops").rglob("*.jpg")).write_text("mine")
    before = contents()
    assert "not a crop of resight's" in resight("export --format crops --folder crops", 2).err
    assert contents() == before


def test_an_event_that_was_cut_short_anywhere_is_written_whole_and_once():
    events = list(Memory(kitchen(Path("kitchen.db"))).events(limit=2))
    with event_log(path := Path("log"), {}) as log:
        log.write(events)
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        with event_log(path, {}) as log:
            log.write_missing(events)
        assert path.read_bytes() == whole, length


@pytest.mark.parametrize("command", ["objects", "check", "backup copy.db", "name 1 mug"])
def test_an_empty_file_is_no_memory(resight, command):
    Path("resight.db").touch()
    before = contents()
    assert "is empty" in resight(command, 2).err
    assert contents() == before


@posix
@pytest.mark.parametrize("start", ["nothing", "an empty file", "format 0001"])
def test_a_memory_its_side_files_and_its_backups_are_private(resight, start, monkeypatch):
    monkeypatch.setattr("resight.memory.index.vector_index.EXACT_VIEWS", 4)
    monkeypatch.setattr("resight.memory.index.vector_index.UPKEEP_VIEWS", 1)
    if start != "nothing":
        Path("resight.db").write_bytes(RELEASED.read_bytes() if start == "format 0001" else b"")
        Path("resight.db.lock").touch()
    resight(f"{RUN} --set classes=person")
    resight("backup copy.db")
    with building(Path("resight.db")) as build:
        build.object("cup")
        kinds = {path.name.removeprefix("resight.db")[:6] for path in Path().glob("resight.db*")}
        assert kinds == {"", "-wal", "-shm", ".lock", "-index"}
        assert modes("*.db*") == {0o600}


@posix
def test_a_memory_that_its_owner_has_shared_stays_shared(resight):
    resight(RUN)
    Path("resight.db").chmod(0o640)
    Path("resight.db.lock").unlink()
    resight("name 1 Ada")
    resight("backup copy.db")
    assert (modes("resight.db*"), modes("copy.db")) == ({0o640}, {0o600})


# Root may write anywhere, so it becomes another account once all that it needs is imported.
AS_A_USER = """
import contextlib, io, os, sys, urllib.request
from resight.app import cli
with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    for command in "objects", "check", "backup warm.db":
        cli.main([*command.split(), "--db", "warm.db"])
if not os.geteuid():
    os.setuid(65534)
sys.exit(max(cli.main(line.split()) for line in sys.argv[1:]))
"""


@posix
@pytest.mark.parametrize("kind", ["closed", "with its log", "format 0001"])
def test_a_memory_in_a_read_only_folder_can_be_listed_and_backed_up(kind, monkeypatch):
    live = kitchen(Path("live.db").absolute())
    with TemporaryDirectory() as name, closing(sqlite3.connect(live)) as writer:
        monkeypatch.chdir(name)
        Path().chmod(0o777)
        Path("shelf").mkdir()
        if kind == "with its log":
            writer.execute("UPDATE objects SET name = 'logged' WHERE id = 1").connection.commit()
            shutil.copy(f"{live}-wal", "shelf/m.db-wal")
        shutil.copy(RELEASED if kind == "format 0001" else live, "shelf/m.db")
        for path in *Path("shelf").iterdir(), Path("shelf"):
            path.chmod(0o555)
        before = set(Path("shelf").iterdir())

        def as_a_user(*lines):
            shutil.copy(RELEASED, "warm.db")
            arguments = [f"{line} --db shelf/m.db" for line in lines]
            command = [sys.executable, "-c", AS_A_USER, *arguments]
            return subprocess.run(command, capture_output=True, text=True)

        read = as_a_user("objects", "check", "backup copy.db")
        assert (read.returncode, read.stderr) == (0, "")
        assert ("logged" if kind == "with its log" else "cup") in read.stdout
        assert "cup" in {thing.label for thing in Memory("copy.db").objects()}
        assert "cannot be written" in as_a_user("name 1 mug").stderr
        assert set(Path("shelf").iterdir()) == before
