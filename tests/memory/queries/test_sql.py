import pytest

from resight.configs import ResightError
from resight.memory.queries.sql import VIEWS
from tests.support.paths import ROOT

MANUAL = ROOT / "docs/memory.md"


def rows(memory, query, *parameters):
    return list(memory.sql(query, parameters)[1])


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_has_rows_and_the_documented_columns(memory, view):
    columns, found = memory.sql(f"SELECT * FROM {view}")
    assert list(found)
    listed = ", ".join(columns).replace(
        "video, first_frame, last_frame, first_time, last_time, first_clock, last_clock, seconds",
        "SPAN",
    )
    assert f"| `{view}` | {listed} |" in MANUAL.read_text()


def test_the_views_agree_with_the_listings(memory):
    memory.merge(4, 1)
    query = (
        "SELECT id, count(*), sum(seconds) FROM objects JOIN visits ON object_id = id GROUP BY 1"
    )
    assert rows(memory, query) == [(it.id, it.visits, it.time_in_view) for it in memory.objects()]
    query = "SELECT time, clock, bottom, score FROM boxes WHERE object_id = ? AND frame = 82"
    assert rows(memory, query, 2) == [(8.1, "2026-03-02T09:00:08.100Z", 120.5, 0.9)]


def test_columns_of_one_name_are_told_apart(memory):
    assert memory.sql("SELECT o.id, v.id FROM objects o, videos v")[0] == ("id", "id:2")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM objects",
        "DELETE FROM main.events",
        "DROP TABLE main.boxes",
        "PRAGMA query_only = OFF",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/other.db'",
        "SELECT 1; DELETE FROM main.events",
        "COMMIT",
    ],
)
def test_sql_only_reads(memory, tmp_path, query):
    before = memory.path.read_bytes()
    with pytest.raises(ResightError):
        memory.sql(query.format(folder=tmp_path))
    assert memory.path.read_bytes() == before
    assert not (tmp_path / "other.db").exists()


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT * FROM vists", "did you mean 'visits'"), ("SELEC 1", "syntax error"), ("", "empty")],
)
def test_mistakes_are_explained(memory, query, message):
    with pytest.raises(ResightError, match=message):
        memory.sql(query)
