import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from resight.configs import ResightError
from resight.memory.store.database import reader, writing
from resight.memory.store.schema import cameras, metadata


@pytest.fixture
def path(tmp_path):
    return tmp_path / "50% 기억?.db"


def test_the_migrations_build_the_schema(path):
    with writing(path) as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_reader_sees_what_a_writer_has_committed_and_cannot_write(path):
    with writing(path) as writer:
        writer.execute(insert(cameras).values(name="door"))
        writer.commit()
        writer.execute(insert(cameras).values(name="yard"))
        with reader(path).connect() as connection:
            assert connection.scalars(select(cameras.c.name)).all() == ["door"]
            with pytest.raises(ResightError):
                connection.execute(insert(cameras).values(name="shed"))


def test_a_second_writer_is_refused(path):
    with writing(path), pytest.raises(ResightError, match="another run"), writing(path):
        pass


def test_reading_creates_nothing(path):
    with pytest.raises(ResightError, match="no memory at"):
        reader(path)
    assert not path.exists()


@pytest.mark.parametrize("kind", ["text", "database"])
def test_a_file_that_is_no_memory_is_left_alone(path, kind):
    if kind == "text":
        path.write_text("dear diary, " * 100)
    else:
        sqlite3.connect(path).executescript("CREATE TABLE recipes (name)").connection.close()
    before = path.read_bytes()
    with pytest.raises(ResightError, match="not a resight memory"), writing(path):
        pass
    assert path.read_bytes() == before


def test_a_memory_from_a_newer_release_is_refused(path):
    with writing(path) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ResightError, match="newer resight"):
        reader(path)


def test_a_full_disk_is_named_and_loses_nothing_committed(path):
    with pytest.raises(ResightError, match="disk is full"), writing(path) as connection:
        connection.execute(insert(cameras).values(name="door"))
        connection.commit()
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        connection.execute(insert(cameras).values(name="x" * 100_000))
    with reader(path).connect() as connection:
        assert connection.scalars(select(cameras.c.name)).all() == ["door"]
