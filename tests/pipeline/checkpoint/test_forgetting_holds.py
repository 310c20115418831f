"""What was forgotten or corrected stays so when the same files are run again."""

import math
import shutil
import sqlite3
from contextlib import closing

import pytest

from resight.app import cli
from resight.memory import Memory
from tests.support.days import APPEARANCES, CAST, clock, film_day, owners, run


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    return [film_day(folder / f"{day}.mp4", day) for day in CAST]


@pytest.fixture(scope="module")
def two_days(videos, tmp_path_factory):
    run(db := tmp_path_factory.mktemp("memory") / "m.db", *videos[:2])
    return db


@pytest.fixture
def memory(two_days, tmp_path):
    return Memory(shutil.copy(two_days, tmp_path))


def ids_of(memory, person):
    """The object of each of a person's appearances, by day."""
    found = sorted(owners(memory).items())
    return [(each.day, *ids) for each, ids in found if each.person == person]


def on_disk(memory):
    return b"".join(path.read_bytes() for path in memory.path.parent.iterdir())


@pytest.mark.parametrize("redo", [False, True])
def test_a_forgotten_video_is_skipped_until_it_is_asked_for(memory, videos, redo, capsys):
    memory.forget(video="mon")
    mon, tue = run(memory.path, *videos[:2], redo=redo)
    assert (mon.forgotten, mon.skipped, mon.video.objects, tue.forgotten) == (True, True, 0, False)
    assert {each.day for each in owners(memory)} == {"tue"}
    assert b"mon.mp4" not in on_disk(memory)

    line = f"run {videos[0]} --detections {videos[0].with_suffix('.txt')} --db {memory.path}"
    line += " --set classes=person --set embedder=stripes"
    assert cli.main(line.split()) == 0
    assert "forgotten; --unforget" in capsys.readouterr().out
    assert cli.main([*line.split(), "--unforget"]) == 0
    assert owners(memory).keys() == {each for each in APPEARANCES if each.day != "wed"}


def test_what_lay_before_a_date_stays_forgotten(memory, videos):
    memory.forget(before=clock("tue", 7))
    for redo in False, True:
        run(memory.path, *videos[:2], redo=redo)
        assert list(memory.sql("SELECT min(clock) FROM boxes")[1]) == [
            ("2026-03-03T09:00:07.000Z",)
        ]


def test_a_forgotten_person_is_not_stored_even_by_a_stopped_redo(memory, videos):
    (_, person), *_ = ids_of(memory, "a")
    crops = [memory.crop(view.id) for view in memory.views(person)]
    memory.forget(person)
    rest = owners(memory).keys()
    run(memory.path, *videos[:2], redo=True, stop=("mon", 68))
    assert not any(crop[-200:] in on_disk(memory) for crop in crops)
    run(memory.path, *videos[:2], redo=True)
    assert owners(memory).keys() == rest
    run(memory.path, videos[0], unforget=True)
    assert [day for day, _ in ids_of(memory, "a")] == ["mon", "mon"]


@pytest.mark.parametrize("anchored_by", ["this release", "format 0001"])
def test_a_split_outlives_a_redo_of_the_video_that_kept_the_object(memory, videos, anchored_by):
    (_, person), *_ = ids_of(memory, "a")
    other = memory.split(person, video="tue").id
    if anchored_by == "format 0001":  # only in the video that was split off
        with closing(sqlite3.connect(memory.path)) as connection, connection:
            connection.execute("DELETE FROM corrections WHERE object_id = ?", [person])
    run(memory.path, videos[0], redo=True)
    assert ids_of(memory, "a") == [("mon", person), ("mon", person), ("tue", other)]


@pytest.mark.parametrize("what", [{"video": "mon"}, {"before": clock("tue")}], ids=str)
def test_a_name_outlives_the_video_that_it_was_given_in(memory, videos, what):
    (_, person), *_ = ids_of(memory, "a")
    memory.name(person, "Alice")
    memory.forget(**what)
    run(memory.path, videos[1], redo=True)
    assert ids_of(memory, "a") == [("tue", memory.object("Alice").id)] == [("tue", person)]
    memory.forget("Alice")
    assert b"Alice" not in on_disk(memory)


@pytest.mark.parametrize("then", ["forget", "redo"])
def test_a_name_whose_object_a_redo_missed_can_be_forgotten_or_come_back(
    memory, videos, tmp_path_factory, then
):
    [(_, person)] = ids_of(memory, "e")
    memory.name(person, "Alice")
    blind = tmp_path_factory.mktemp("blind") / "mon.mp4"
    shutil.copy(videos[0], blind)
    lines = videos[0].with_suffix(".txt").read_text().splitlines(keepends=True)
    blind.with_suffix(".txt").write_text("".join(lines[:20]))
    run(memory.path, blind, redo=True)
    assert ids_of(memory, "e") == []
    if then == "forget":
        assert cli.main(["forget", "alice", "--yes", "--db", str(memory.path)]) == 0
        assert b"Alice" not in on_disk(memory)
    else:
        run(memory.path, videos[0], redo=True)
        assert ids_of(memory, "e") == [("mon", memory.object("Alice").id)]


def test_a_stopped_redo_of_several_videos_goes_on_and_loses_nothing(memory, videos, monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", math.inf)
    (_, person), *_ = ids_of(memory, "d")
    memory.name(person, "Alice")
    run(memory.path, *videos[:2], redo=True, stop=("tue", 50))
    assert [video.id for video in memory.videos()] == [3, 2]
    assert memory.object("Alice").visits == 2

    mon, tue = run(memory.path, *videos[:2], redo=True)
    assert (mon.skipped, mon.video.id, tue.video.id, tue.resumed > 20) == (True, 3, 4, True)
    assert (memory.object("Alice").id, memory.object("Alice").visits) == (person, 2)
    assert [each.video.id for each in run(memory.path, *videos[:2], redo=True)] == [5, 6]


def test_an_undated_video_keeps_its_place_through_a_redo(tmp_path):
    videos = [film_day(tmp_path / f"{day}.mp4", day, dated=False) for day in CAST]
    run(db := tmp_path / "m.db", *videos)
    for video in videos[1], videos[0], videos[1]:
        run(db, video, redo=True)
        assert [each.name for each in Memory(db).videos()] == [each.name for each in videos]
    assert next(Memory(db).objects()).first_seen.video == Memory(db).video("mon").id
