import random
from contextlib import contextmanager, suppress

import pytest

from resight.configs import ResightError
from resight.memory import Memory
from resight.memory.corrections.reapplying import reapply_corrections
from resight.memory.writing.redo import delete_video
from tests.support.memories import building


def spans(memory, which):
    return [(it.start.video, it.start.time, it.end.time) for it in memory.sightings(which)]


def owner(memory, video, time, x):
    (box,) = [b for b in memory.boxes(video, time * 10 + 1) if abs(b.left - x - time) < 10]
    return box.object_id


def apart(memory, one, other):
    with building(memory.path) as build:
        pairs = build.connection.exec_driver_sql("SELECT object_id, apart_from_id FROM corrections")
        return {one, other} in [set(pair) for pair in pairs]


@contextmanager
def redoing(memory, name):
    """Run a video again. The block inserts what the new run found."""
    old = memory.video(name)
    with building(memory.path) as build:
        delete_video(build.connection, old.id)
        video = build.video(old.name, old.start and old.start.isoformat())
        yield build, video
        reapply_corrections(build.connection, video)
        assert reapply_corrections(build.connection, video) == []
    assert memory.check() == []


def test_a_name_works_as_an_id_and_is_not_shared(memory):
    assert memory.name(1, " Zoë's mug ").name == "Zoë's mug"
    assert memory.object("ZOË'S MUG").id == next(memory.objects(name="zoë's mug")).id == 1
    for name, message in [("zoë's mug", "already named"), ("12", "an id"), ("x" * 201, "at most")]:
        with pytest.raises(ResightError, match=message):
            memory.name(4, name)
    assert memory.name(1, "").name is None


def test_a_merge_keeps_the_name_and_is_announced(memory):
    memory.name(4, "mug")
    cup = memory.merge("mug", 1)
    assert (cup.id, cup.name, cup.visits, cup.provisional) == (1, "mug", 4, False)
    evidence = list(memory.sightings(4))[-1].evidence
    assert (evidence.verdict, evidence.reason) == ("seen_before", "correction")
    revised = [(e.object_id, e.detail["correction"]) for e in memory.events(type="revised")]
    assert revised == [(1, "name"), (1, "merge")]
    assert memory.check() == []


@pytest.mark.parametrize(
    ("correct", "message"),
    [
        (lambda m: m.merge(1, 3), r"both in view in monday.mp4 at 0:00.0"),
        (lambda m: m.merge(1, 1), "already object 1"),
        (lambda m: m.split(1, video=2, since=65, into=3), "both in view"),
        (lambda m: m.split(1, [2]), "not one of object 1's"),
        (lambda m: m.split(3, video=2), "all of object 3's"),
        (lambda m: m.split(3, video=1), "none of object 3's"),
        (lambda m: m.split(1), "say what to split off"),
        (lambda m: m.settle(1), "not unsure"),
    ],
)
def test_a_refused_correction_changes_nothing(memory, correct, message):
    before = list(memory.export("csv", every=5)), list(memory.events())
    with pytest.raises(ResightError, match=message):
        correct(memory)
    assert (list(memory.export("csv", every=5)), list(memory.events())) == before


def test_a_split_by_sighting(memory):
    other = memory.split(1, [3, 4])
    assert (other.id, spans(memory, other.id)) == (5, [(2, 0, 10), (2, 11, 20)])
    assert next(memory.sightings(1)).evidence.verdict == "new"
    assert memory.history(5).whereabouts.last_touch.subject.id == 2
    assert memory.history(1).whereabouts.last_touch is None
    assert apart(memory, 1, 5) and apart(memory, 5, 1) and not apart(memory, 1, 4)


def test_events_stay_with_the_announced_object_while_it_lives(memory):
    def held(**filters):
        return {event.object_id for event in memory.events(state="held", **filters)}

    memory.split(1, [3, 4])
    assert (held(), held(object=1), held(object=5)) == ({1}, {1}, set())
    memory.forget(1)
    assert held() == held(object=5) == held(label="cup") == {5}
    assert list(memory.sql("SELECT id, object_id FROM events ORDER BY id")[1]) == sorted(
        (event.id, event.object_id) for event in memory.events()
    )


def test_a_split_in_the_middle_of_a_sighting_cuts_all_that_lies_on_it(memory):
    other = memory.split(1, video="monday", since=9, until=12)
    assert spans(memory, other.id) == [(2, 9, 10), (2, 11, 12)]
    assert spans(memory, 1)[:2] == [(2, 0, 8.9), (2, 12.1, 20)]
    holds = [it for it in memory.history("hand").timeline if it.kind == "relation"]
    assert [(it.target.id, it.start.time, it.end.time) for it in holds] == [
        (1, 8.1, 8.9),
        (5, 9, 12),
        (1, 12.1, 13),
    ]
    assert memory.check() == []


def test_settling(memory, tmp_path):
    memory.backup(tmp_path / "copy.db")
    assert Memory(tmp_path / "copy.db").settle(4, same_as=1).visits == 4
    assert not memory.settle(4).provisional
    assert list(memory.unsure()) == []
    assert next(memory.sightings(4)).evidence.verdict == "new"
    assert apart(memory, 4, 1)


def test_corrections_wait_for_a_run_to_end(memory):
    with building(memory.path), pytest.raises(ResightError, match="another run"):
        memory.name(1, "mug")


def test_a_named_object_gets_its_id_and_name_back_after_a_redo(memory):
    memory.name(3, "flute")
    with redoing(memory, "monday") as (build, video):
        glass = build.object("wine glass")
        for first, last in [(1, 30), (31, 70), (90, 95)]:
            build.visit(glass, video, first, last, x=404)
        build.visit(build.object("cup"), video, 0, 100, x=430)
    assert (memory.object("flute").id, memory.object(glass).id) == (3, 3)
    assert memory.object(3).visits == 2


def test_a_merge_outlives_a_redo(memory):
    memory.settle(4, 1)
    with redoing(memory, "tuesday") as (build, video):
        build.visit(build.object("cup", provisional=True), video, 49, 61, x=302)
    assert owner(memory, video, 55, 300) == 1
    assert list(memory.unsure()) == []


def test_settling_as_new_outlives_a_redo_that_joins_the_two(memory):
    memory.settle(4)
    with redoing(memory, "tuesday") as (build, video):
        build.visit(1, video, 5, 15)
        build.visit(1, video, 50, 52, x=300)
        build.visit(1, video, 53, 60, x=300)
    assert spans(memory, 4) == [(video, 50, 52), (video, 53, 60)]
    assert owner(memory, video, 10, 100) == 1


def test_a_cut_outlives_a_redo(memory):
    memory.name(3, "flute")
    other = memory.split(3, video="monday", since=40, until=80)
    with redoing(memory, "monday") as (build, video):
        build.visit(build.object("wine glass"), video, 0, 100, x=400)
    assert spans(memory, other.id) == [(video, 40, 80)]
    assert spans(memory, "flute") == [(video, 0, 39.9), (video, 80.1, 100)]


def test_a_person_overrules_a_redo_that_gives_the_id_to_a_neighbour(memory):
    memory.merge(4, 1)
    with redoing(memory, "tuesday") as (build, video):
        build.visit(1, video, 50, 60, x=20)
        build.visit(build.object("cup"), video, 50, 60, x=300)
    assert owner(memory, video, 55, 300) == 1 != owner(memory, video, 55, 20)


def test_a_correction_with_nothing_left_at_its_spot_warns(memory, caplog):
    memory.name(3, "flute")
    with redoing(memory, "monday") as (build, video):
        build.visit(build.object("cup"), video, 0, 100)
    assert "where object 3 was corrected, at 0:50.0" in caplog.text
    assert not any(found.name for found in memory.objects())


@pytest.mark.parametrize("seed", range(5))
def test_random_corrections_and_redos_keep_the_rules(tmp_path, seed):
    chance = random.Random(seed)

    def run(build, video):
        pool = [build.object("cup") for _ in range(3)]
        for first in range(0, 24, 4):
            for x, object_id in zip((0, 200, 400), chance.sample(pool, 3), strict=True):
                build.sighting(object_id, video, first, first + chance.choice([1, 3]), x=x)

    with building(tmp_path / "m.db") as build:
        run(build, build.video("a.mp4"))
    memory = Memory(tmp_path / "m.db")
    for step in range(12):
        one, other = chance.sample([found.id for found in memory.objects()], 2)
        since = chance.uniform(0, 20)
        with suppress(ResightError):
            if step % 3:
                memory.split(one, since=since, until=since + 5, into=chance.choice([None, other]))
            else:
                memory.merge(one, other)
        assert memory.check() == []
        if step % 4 == 3:
            with redoing(memory, "a.mp4") as (build, video):
                run(build, video)
