import sqlite3
from contextlib import closing

import pytest

from resight.configs import ResightError
from resight.memory import Memory
from tests.support.memories import building


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        ("DELETE FROM videos WHERE id = 1", "some sightings refer to videos that are missing"),
        ("INSERT INTO objects VALUES (9, 'cup', NULL, 0, NULL, 0)", "objects with no sighting: 9"),
        ("UPDATE objects SET forgotten = 1 WHERE id = 2", "forgotten objects with sightings: 2"),
        ("UPDATE objects SET successor_id = id - 1 WHERE id > 2", "another merged id: 4"),
        ("UPDATE sightings SET object_id = 3 WHERE id = 5", "in two places at once: 3"),
        ("DELETE FROM boxes WHERE sighting_id = 6", "end with their boxes: 6"),
        ("UPDATE videos SET frames = 1000", "outlast their video: 7"),
        ("UPDATE views SET vector = x'00' WHERE id = 1", "different lengths: 1"),
        ("UPDATE views SET crop = x'00'", "not a JPEG: 1, 2, 3, 4, 5 and 2 more"),
    ],
)
def test_check_names_each_broken_rule(memory, harm, problem):
    assert memory.check() == []
    with closing(sqlite3.connect(memory.path)) as connection, connection:
        connection.execute(harm)
    assert any(problem in line for line in memory.check())


def test_check_finds_a_damaged_page(memory):
    query = "SELECT rootpage FROM sqlite_master WHERE name = 'ix_sightings_object'"
    ((page,),) = memory.sql(query)[1]
    with memory.path.open("r+b") as file:
        file.seek(page * 4096 - 40)
        file.write(b"\xff" * 40)
    assert "damaged" in memory.check()[0]


def test_a_backup_of_a_live_memory_is_one_file_with_all_that_was_committed(memory, tmp_path):
    copy = tmp_path / "safe" / "copy.db"
    with building(memory.path) as build:
        build.visit(build.object("fork"), 1, 0, 1)
        build.connection.commit()
        build.visit(build.object("spoon"), 1, 0, 1)
        memory.backup(copy)
    assert list(copy.parent.iterdir()) == [copy]
    assert [found.label for found in Memory(copy).objects()][4:] == ["fork"]
    assert Memory(copy).check() == []


def test_a_backup_overwrites_nothing(memory):
    with pytest.raises(ResightError, match="already exists"):
        memory.backup(memory.path)
    with pytest.raises(ResightError, match="cannot back up"):
        memory.backup(memory.path / "copy.db")
