"""A recording is one video, however its file grows or is copied. Two recordings are two."""

import shutil
import sqlite3
from contextlib import closing
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

from resight.app.viewer.footage import read_frame
from resight.configs import ResightError, load_config
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.pipeline import Archive, Pipeline
from resight.pipeline.rendering import render
from resight.pipeline.sources import fingerprint, open_source
from tests.support.days import film_day, owners, run


@pytest.fixture(params=[".ts", ".mkv"])
def whole(request, tmp_path):
    return film_day(tmp_path / f"whole{request.param}", "mon")


def record(whole, path, packets=None):
    """The file as a recorder has it after that many packets, with the boxes so far."""
    with av.open(whole) as source, av.open(path, "w") as copy:
        copy.metadata.update(source.metadata)
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in islice((p for p in source.demux() if p.size), packets):
            packet.stream = stream
            copy.mux(packet)
    rows = whole.with_suffix(".txt").read_text().splitlines(keepends=True)
    so_far = (row for row in rows if not packets or int(row.partition(",")[0]) <= packets)
    path.with_suffix(".txt").write_text("".join(so_far))
    return path


def story(db):
    memory = Memory(db)
    assert memory.check() == []
    events = memory.events(type=["new", "seen_before", "unsure", "left"])
    return (
        [(video.frames, video.duration, video.finished) for video in memory.videos()],
        sorted((event.time, event.type, event.object_id) for event in events),
        [(thing.visits, thing.last_seen.time) for thing in memory.objects()],
    )


@pytest.mark.parametrize("lengths", [(17, 48), (18,), (36, 37)], ids=str)
def test_a_grown_file_goes_on_from_where_it_ended(whole, tmp_path, lengths):
    run(tmp_path / "once.db", whole)
    path, db = whole.with_stem("mon"), tmp_path / "m.db"
    for packets in *lengths, None:
        [summary] = run(db, record(whole, path, packets))
    assert (summary.video.id, summary.resumed >= lengths[-1]) == (1, True)
    assert story(db) == story(tmp_path / "once.db")
    assert run(db, path)[0].skipped


def test_a_file_that_was_caught_in_mid_packet_goes_on(whole, tmp_path):
    run(tmp_path / "once.db", whole)
    path, content = record(whole, whole.with_stem("mon")), whole.read_bytes()
    for length in len(content) * 4 // 7 + 1, None:
        path.write_bytes(content[:length])
        run(tmp_path / "m.db", path)
    assert story(tmp_path / "m.db") == story(tmp_path / "once.db")


def test_people_who_are_in_view_as_a_real_file_grows_count_once(data, weights, tmp_path):
    pets, path = data / "people/PETS09-S2L1", tmp_path / "growing.ts"
    shutil.copy(pets / "gt.txt", tmp_path / "pets.txt")
    (tmp_path / "pets.mp4").symlink_to(pets / "video.mp4")
    counts = []
    for db, lengths in ("once.db", [280]), ("grown.db", [122, 195, 247, 280]):
        for packets in lengths:
            record(tmp_path / "pets.mp4", path, packets)
            [summary] = run(tmp_path / db, path, settings=["embedder=osnet"])
        counts.append((summary.video.id, summary.video.objects))
    assert counts[0] == counts[1]


def test_frames_and_corrections_follow_a_file_as_it_grows(whole, tmp_path):
    path, db = whole.with_stem("mon"), tmp_path / "m.db"
    run(db, record(whole, path, 25))
    memory = Memory(db)
    memory.name(1, "Alice")
    memory.forget(2)
    record(whole, path)
    assert read_frame(memory, 1, 5).shape == (120, 240, 3)
    for redo in False, True:
        run(db, path, redo=redo)
        assert sorted(each.person for each in owners(memory)) == ["a", "a", "c", "e"]
        assert memory.object("Alice").visits == 2


@pytest.mark.parametrize("order", [1, -1], ids=["short first", "long first"])
def test_a_copy_that_was_taken_early_is_no_second_video(whole, tmp_path, order):
    db = tmp_path / "m.db"
    both = [record(whole, whole.with_stem("early"), 25), record(whole, whole.with_stem("mon"))]
    for redo in False, False, True:
        run(db, *both[::order], redo=redo)
        assert [(each.name, each.frames) for each in Memory(db).videos()] == [(both[1].name, 70)]
    assert run(db, both[0])[0].partial_copy


def test_other_footage_under_an_old_name_is_another_video(whole, tmp_path):
    run(tmp_path / "m.db", whole)
    [summary] = run(tmp_path / "m.db", film_day(whole, "tue"))
    assert (summary.video.id, summary.resumed, summary.video.frames) == (2, 0, 70)


def test_only_what_a_file_gains_after_a_forgotten_date_is_stored(tmp_path):
    whole, db = film_day(tmp_path / "whole.ts", "mon"), tmp_path / "m.db"
    dated = {"settings": ["source.start=2026-03-02T09:00:00Z"]}
    run(db, path := record(whole, whole.with_stem("mon"), 20), **dated)
    Memory(db).forget(before="2026-03-02T09:00:05Z")
    assert run(db, path, **dated)[0].forgotten
    run(db, record(whole, path), **dated)
    assert sorted(each.person for each in owners(Memory(db))) == ["a", "c", "e"]


def frame_folder(folder, count=200, odd=()):
    folder.mkdir(exist_ok=True)
    for n in range(count):
        Image.fromarray(np.full((16, 16, 3), n + (n in odd), np.uint8)).save(folder / f"{n}.bmp")
    folder.with_suffix(".txt").write_text("1,-1,2,2,8,8,0.99\n")
    return folder


AT_FIVE = {"settings": ["source.fps=5"]}


def test_folders_that_differ_in_one_frame_are_two_videos(tmp_path):
    folders = frame_folder(tmp_path / "a"), frame_folder(tmp_path / "b", odd=[1])
    assert [each.video.id for each in run(tmp_path / "m.db", *folders, **AT_FIVE)] == [1, 2]


def test_a_folder_that_gains_frames_goes_on(tmp_path):
    for count in 100, 200:
        [summary] = run(tmp_path / "m.db", frame_folder(tmp_path / "a", count), **AT_FIVE)
    assert (summary.video.id, summary.resumed, summary.video.frames) == (1, 100, 200)


def test_a_folder_in_a_memory_of_format_0001_is_still_known_and_its_twin_is_not(tmp_path):
    db, folder = tmp_path / "m.db", frame_folder(tmp_path / "a")
    twin = frame_folder(tmp_path / "b", odd=[1])
    sampled = {
        open_source(each, SourceConfig(fps=5)).sampled_fingerprint() for each in (folder, twin)
    }
    run(db, folder, **AT_FIVE)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DELETE FROM file_versions")
        connection.execute("UPDATE videos SET fingerprint = ?", list(sampled))
    found = run(db, twin, folder, shutil.copytree(folder, tmp_path / "c"), **AT_FIVE)
    assert [(each.video.id, each.skipped) for each in found] == [(2, False), (1, True), (1, True)]


def test_every_byte_of_a_large_file_counts_and_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    path, size = tmp_path / "large", 2**28
    with path.open("wb", buffering=0) as file:
        file.truncate(size)
        before = fingerprint.fingerprint_file(path), fingerprint.sample_file(path)
        file.seek(2**25 + 2**16)
        file.write(b"x")
    after = fingerprint.fingerprint_file(path)
    assert (after != before[0], fingerprint.sample_file(path)) == (True, before[1])
    monkeypatch.delattr(fingerprint, "_hash_file")
    assert fingerprint.fingerprint_file(path) == after


def test_one_start_is_refused_for_several_videos(tmp_path):
    videos = [film_day(tmp_path / f"{day}.mp4", day) for day in ("mon", "tue")]
    with pytest.raises(ResightError, match="2 videos the same clock"):
        run(tmp_path / "m.db", *videos, settings=["source.start=2026-03-02 09:00"])
    assert not (tmp_path / "m.db").exists()


def test_a_render_among_the_footage_is_not_footage(tmp_path):
    run(db := tmp_path / "m.db", video := film_day(tmp_path / "mon.mp4", "mon"))
    render(video, drawn := tmp_path / "drawn.mp4", db)
    pipeline = Pipeline(load_config(), db)
    assert Archive(pipeline, [tmp_path]).paths == [video]
    assert Archive(pipeline, [drawn]).paths == [drawn]
