import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from resight.configs import ResightError
from resight.memory.records import Forgotten
from resight.memory.store import database
from tests.support.memories import building, vector_of


@pytest.fixture(autouse=True)
def stubborn_files(memory, monkeypatch):
    """The worst case: SQLite zeroes nothing, and an idle program keeps the log in being."""
    engine = database.engine_for
    monkeypatch.setattr(database, "engine_for", lambda *a: engine(*a, "secure_delete = OFF"))
    with closing(sqlite3.connect(memory.path)) as bystander:
        bystander.execute("SELECT count(*) FROM objects").fetchall()
        yield


def on_disk(memory):
    # Another process reads, because closing the file here would drop this one's locks on it.
    script = "import sys; [sys.stdout.buffer.write(open(p, 'rb').read()) for p in sys.argv[1:]]"
    files = memory.path.parent.glob(f"{memory.path.name}*")
    return subprocess.check_output([sys.executable, "-S", "-c", script, *files])


def traces(sighting_id):
    return [f"<crop {sighting_id}>".encode(), vector_of(sighting_id).tobytes()]


def test_a_forgotten_object_leaves_no_bytes(memory):
    memory.name("hand", "Secret Agent")
    memory.name(2, "Double Agent")
    secrets = [*traces(6), b"Double Agent", b"Secret Agent"]
    before = on_disk(memory)
    assert all(secret in before for secret in secrets)

    assert memory.forget("double agent") == Forgotten(objects=1, sightings=1, videos=0)
    after = on_disk(memory)
    assert [secret for secret in secrets if secret in after] == []
    assert all(trace in after for trace in traces(7))
    assert list(memory.events(relation="holds")) == []
    assert memory.history(1).whereabouts.last_touch is None
    assert memory.check() == []


def test_a_forgotten_id_says_so_and_is_not_reused(memory):
    memory.merge(4, 1)
    memory.forget(1)
    for which in (1, 4):
        with pytest.raises(ResightError, match=f"object {which} was forgotten"):
            memory.history(which)
    with building(memory.path) as build:
        assert build.object("cup") == 5


def test_forgetting_a_video_keeps_what_was_seen_elsewhere(memory):
    memory.name(1, "mug")
    memory.name(3, "Secret Agent")
    assert memory.forget(video="monday") == Forgotten(objects=2, sightings=5, videos=1)
    after = on_disk(memory)
    assert not any(secret in after for secret in [*traces(3), b"monday", b"Secret Agent"])
    (sighting,) = memory.sightings("mug")
    assert sighting.evidence.verdict == "new"
    assert [it.id for it in next(memory.unsure()).evidence.candidates] == [1]
    assert memory.check() == []


def test_forgetting_before_a_time_cuts_what_runs_across_it(memory, caplog):
    with building(memory.path) as build:
        build.sighting(3, build.video("undated.mp4"), 0, 1)
    assert memory.forget(before="2026-03-03T09:00:10Z") == Forgotten(1, 6, 1)
    assert [video.name for video in memory.videos()] == ["tuesday.mp4", "undated.mp4"]
    assert memory.object(1).first_seen.time == 10
    assert min(event.time for event in memory.events(video="tuesday")) == 15
    assert not any(trace in on_disk(memory) for trace in traces(1))
    assert "undated" in caplog.text
    assert memory.check() == []


def test_a_reader_that_holds_the_bytes_in_place_is_reported(memory, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT", 0.01)
    half_read = memory.export("csv")
    with pytest.raises(ResightError, match="not yet wiped"):
        memory.forget(2)
    assert list(half_read)
    memory.wipe()
    assert not any(trace in on_disk(memory) for trace in traces(6))


@pytest.mark.parametrize("what", [{}, {"which": 1, "video": 1}, {"before": "1:30"}], ids=str)
def test_an_unclear_request_forgets_nothing(memory, what):
    with pytest.raises(ResightError):
        memory.forget(**what)
    assert len(list(memory.objects())) == 4
