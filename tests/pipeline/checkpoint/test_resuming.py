"""Runs that are cut off, on real video with its true boxes as detections."""

import math
import os
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from resight.configs import ResightError, load_config
from resight.memory import Memory
from resight.memory.store.database import driver
from resight.pipeline import Pipeline, reembed
from resight.pipeline.checkpoint import codec, records
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.session import Session
from resight.pipeline.sources import open_source
from tests.support.footage import excerpt
from tests.support.paths import ROOT

BREAK = "all tracks break"


class Crash(Exception):
    pass


class Job:
    """One command, which can be given again and again."""

    def __init__(self, sequence, db, *settings):
        self.pipeline = Pipeline(load_config("default", ["classes=person", *settings]), db)
        self.video, self.detections, self.db = sequence / "video.mp4", sequence / "gt.txt", db
        self.heard = []

    def run(self, crash_at=None, **options):
        def on_frame(result):
            self.heard += result.events
            if result.frame == crash_at:
                raise Crash

        options = {"detections": self.detections, "on_frame": on_frame, **options}
        with suppress(Crash):
            return self.pipeline.run(self.video, **options)

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.db)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()

    def rows(self):
        with closing(sqlite3.connect(self.db)) as connection:
            return sorted(connection.iterdump())

    def assert_whole(self):
        memory = Memory(self.db)
        assert memory.check() == []
        assert all(video.finished for video in memory.videos())
        assert self.sql("SELECT * FROM checkpoints") == []


@pytest.fixture(autouse=True)
def commit_at_every_flush(monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_LAG_SECONDS", 0)
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", math.inf)


@pytest.fixture
def job(data, weights, tmp_path):
    return Job(data / "people/TUD-Campus", tmp_path / "m.db")


@pytest.fixture(scope="module")
def unbroken(data, weights, tmp_path_factory):
    job = Job(data / "people/TUD-Campus", tmp_path_factory.mktemp("unbroken") / "m.db")
    job.run()
    return job


def test_crashes_and_the_timing_of_commits_change_nothing(data, weights, tmp_path, monkeypatch):
    broken, whole = (Job(data / "people/PETS09-S2L1", tmp_path / name) for name in "ab")
    for frame in sorted(np.random.default_rng(0).choice(795, 12, replace=False)):
        broken.run(crash_at=frame)
        assert 0 <= frame - Memory(broken.db).video().frames < 7
    assert broken.run().resumed > 700
    # The unbroken run commits only once before its end.
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", 1e-9)
    whole.run()
    assert broken.rows() == whole.rows()
    assert broken.heard == whole.heard
    assert {"seen_before", "state", "relation"} <= {event.type for event in whole.heard}
    broken.assert_whole()


def test_two_detectors_resume_on_their_schedule(data, weights, tmp_path, caplog):
    palms = "{weights: palm_detection_lite.tflite, schedule: adaptive}"
    settings = f"detector=[{palms}, {{size: 96, schedule: adaptive}}]", "classes=[hand, cup]"
    broken, whole = (Job(data, tmp_path / name, *settings, "embedder=query") for name in "ab")
    whole.pipeline.detectors = broken.pipeline.detectors
    for job, crashes in (broken, [20, 45]), (whole, []):
        job.video, job.detections = data / "tabletop/coffee.mp4", None
        for frame in [*crashes, 70]:
            job.run(crash_at=frame)
    assert broken.sql("SELECT * FROM boxes") == whole.sql("SELECT * FROM boxes") != []
    assert broken.heard == whole.heard
    assert BREAK not in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="needs kill -9")
def test_real_kills_of_the_real_command(data, weights):
    command = [sys.executable, "-m", "benchmarks.runners.crashes", data, "--kills=3"]
    report = subprocess.run(command, capture_output=True, cwd=ROOT)
    assert report.returncode == 0, report
    assert b"3 kills" in report.stdout


def test_events_that_nobody_heard_are_offered_again(job, unbroken):
    def deaf(result):
        if result.events:
            raise Crash

    def on_resume(last):
        job.heard += last.events

    while not job.run(on_frame=deaf, on_resume=on_resume):
        pass
    assert [event.id for event in job.heard] == [event.id for event in unbroken.heard]
    job.assert_whole()


def test_a_full_disk_loses_nothing_committed(job, unbroken, monkeypatch):
    commit = Session.commit

    def fill_up(session):
        events = commit(session)
        if session.frame > 20:  # allow no more pages than it has
            driver(session.writer.connection).execute("PRAGMA max_page_count = 1")
        return events

    with monkeypatch.context() as patch:
        patch.setattr(Session, "commit", fill_up)
        with pytest.raises(ResightError, match=r"^[^\n]*the disk is full[^\n]*$"):
            job.run()
    assert Memory(job.db).check() == []
    assert job.run().resumed > 20
    assert job.rows() == unbroken.rows()


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [(["detector.min_score=0.9"], {}, "detector"), ([], {"detections": None}, "detections")],
)
def test_other_settings_need_a_redo(job, settings, options, named):
    other = Job(job.video.parent, job.db, *settings)
    job.run(crash_at=40)
    before = job.rows()
    with pytest.raises(ResightError, match=rf"other settings \({named}\).*--redo"):
        other.run(**options)
    assert job.rows() == before
    job.run()
    assert other.run(**options).changed == (named,)
    assert job.run().changed == ()


def test_a_redo_keeps_the_old_results_until_its_end_and_resumes_exactly(job, tmp_path):
    whole = Job(job.video.parent, tmp_path / "whole.db")
    for each in job, whole:
        each.run()
    whole.run(redo=True)
    before = job.rows()
    for frame in 30, 60:
        job.run(crash_at=frame, redo=True)
        assert job.rows() == before
    summary = job.run(redo=True)
    assert (summary.video.id, summary.resumed > 40) == (2, True)
    assert (job.rows(), job.heard) == (whole.rows(), whole.heard)
    assert not Path(f"{job.db}-redo").exists()
    job.assert_whole()


@pytest.mark.parametrize("kept", [0, 100, 0.5], ids=["emptied", "header", "half"])
def test_a_redo_with_a_damaged_journal_starts_again(job, kept):
    job.run()
    job.run(crash_at=60, redo=True)
    journal = Path(f"{job.db}-redo")
    os.truncate(journal, int(kept * journal.stat().st_size) if kept < 1 else kept)
    assert job.run(redo=True).resumed == 0
    job.assert_whole()


def test_forgetting_reaches_the_journal_of_a_redo(job):
    job.run()
    job.run(crash_at=60, redo=True)
    journal = Path(f"{job.db}-redo")
    assert journal.stat().st_mode == job.db.stat().st_mode
    Memory(job.db).forget(1)
    assert not journal.exists()


def test_a_crowd_of_false_boxes_can_be_saved_and_resumed(data, weights, tmp_path, caplog):
    settings = "detector.size=96", "detector.min_score=0.5", "embedder=osnet"
    job = Job(data, tmp_path / "m.db", *settings)
    job.video = excerpt(data / "people/PETS09-S2L1/video.mp4", tmp_path / "20s.mp4", last=140)
    job.detections = None
    job.run(crash_at=135)
    assert job.run().resumed > 125
    assert BREAK not in caplog.text
    job.assert_whole()


def test_a_name_given_meanwhile_stays_and_breaks_nothing(job, unbroken):
    job.run(crash_at=45)
    Memory(job.db).name(1, "Ada")
    job.run()
    assert Memory(job.db).object("Ada").id == 1
    assert job.sql("SELECT * FROM boxes") == unbroken.sql("SELECT * FROM boxes")


def test_a_split_made_meanwhile_stays(job, caplog):
    job.run(crash_at=55)
    memory = Memory(job.db)
    longest = job.sql("SELECT object_id FROM sightings ORDER BY first_frame - last_frame")[0][0]
    parted = memory.split(longest, video=1, until=0.5)
    job.run()
    assert BREAK in caplog.text
    assert memory.object(parted.id).first_seen == parted.first_seen
    assert memory.object(longest).first_seen.time > 0.5
    job.assert_whole()


def test_forgetting_reaches_the_checkpoint(job):
    job.run(crash_at=55)
    [(state,)] = job.sql("SELECT state FROM checkpoints")
    Memory(job.db).forget(1)
    held = b"".join(path.read_bytes() for path in job.db.parent.glob("m.db*"))
    assert state[:200] not in held and state[-200:] not in held
    kept = job.sql("SELECT * FROM boxes")
    assert job.run().resumed
    assert set(job.sql("SELECT * FROM boxes")) > set(kept)
    job.assert_whole()


def test_a_reembedding_made_meanwhile_stays(job):
    job.run(crash_at=45)
    moved = Job(job.video.parent, job.db, "embedder=stripes")
    reembed(moved.pipeline.config, job.db)
    with pytest.raises(ResightError, match=r"other settings \(embedder\)"):
        job.run()
    assert moved.run().resumed
    assert len(job.sql("SELECT DISTINCT space_id FROM views")) == 1
    job.assert_whole()


def test_the_same_people_may_be_run_in_another_video_meanwhile(job, unbroken, tmp_path, caplog):
    job.run(crash_at=45)
    other = Job(job.video.parent, job.db)
    other.video = tmp_path / "copy.mp4"
    write_video(open_source(job.video, job.pipeline.config.source).frames(), other.video, 25)
    assert other.run().seen_before >= 3
    theirs = job.sql("SELECT id, object_id FROM sightings WHERE video_id = 2")
    job.run()
    assert BREAK not in caplog.text
    assert job.sql("SELECT id, object_id FROM sightings WHERE video_id = 2") == theirs
    for kind in "left", "state":
        told, expected = ([e.frame for e in j.heard if e.type == kind] for j in (job, unbroken))
        assert told == expected
    job.assert_whole()


class Command:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def with_header(body):
    return records.CHECKPOINT._header(body) + body


def of_another_version(state):
    other = codec.Codec(records.Checkpoint, records.VERSION + 1)
    return other.dump(records.CHECKPOINT.load(state))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state[:-9] + bytes([state[-9] ^ 1]) + state[-8:],
        of_another_version,
        lambda state: state[:10],
        lambda state: "text",
        lambda state: with_header(pickle.dumps(Command())),
        lambda state: records.CHECKPOINT.dump(np.array([None])),
        lambda state: records.CHECKPOINT.dump([1, 2]),
    ],
    ids=["damaged", "other version", "cut short", "text", "a call", "pointers", "no state"],
)
def test_a_bad_checkpoint_runs_nothing_and_takes_nothing_back(job, spoil, monkeypatch, caplog):
    monkeypatch.chdir(job.db.parent)
    job.run(crash_at=60)
    [(state,)], announced = (
        job.sql(f"SELECT {x}") for x in ("state FROM checkpoints", "* FROM events")
    )
    job.sql("UPDATE checkpoints SET state = ?", spoil(state))
    assert job.run().resumed > 40
    assert BREAK in caplog.text
    assert not Path("ran").exists()
    assert job.sql("SELECT * FROM events")[: len(announced)] == announced
    job.assert_whole()
