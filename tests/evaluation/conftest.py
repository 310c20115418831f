import pytest
from sqlalchemy import update

from resight.memory.store.objects import merge_objects
from resight.memory.store.schema import sightings
from tests.support.memories import FPS, building


@pytest.fixture
def mot(tmp_path):
    """Write a MOTChallenge file of boxes that move as those of `memories` do.

    Each stretch is an id, its first and last second, its place, and any further columns.
    """

    def write(name, *stretches):
        lines = [
            f"{frame + 1},{id_},{x + 1 + frame / FPS},21,50,100.5,"
            f"{','.join(map(str, rest or [1]))}\n"
            for id_, first, last, x, *rest in stretches
            for frame in range(round(first * FPS), round(last * FPS) + 1)
        ]
        (tmp_path / name).write_text("".join(lines))
        return tmp_path / name

    return write


@pytest.fixture
def story(tmp_path, mot):
    """A memory and two files of truth, in which everything that can happen happens once."""
    with building(tmp_path / "story.db") as build:
        monday, tuesday = build.video("<b>monday.mp4", duration=1400), build.video("tuesday.mp4")
        ann, bob, again = (build.object("person") for _ in range(3))
        doubt, other = (build.object("person", provisional=True) for _ in range(2))

        def seen(object_id, first, wait, x=100, video=monday, length=2, **evidence):
            sighting = build.sighting(object_id, video, first, first + length, x)
            this = update(sightings).where(sightings.c.id == sighting)
            build.connection.execute(this.values(decided_time=first + wait, **evidence))
            return sighting

        seen(ann, 0, 1.2)
        seen(bob, 0, 1.2, x=300, length=4)
        seen(ann, 7, 0.4, score=0.9)  # recognised at once
        late = seen(doubt, 39, 1.2, score=0.5, first_verdict="unsure")  # and after 5 s
        merge_objects(build.connection, doubt, ann)
        build.event("revised", late, 44)
        seen(bob, 50, 0.4, score=0.45)  # a stranger accepted
        seen(other, 60, 2.5, score=0.35, candidates=[[doubt, 0.35]], first_verdict="unsure")
        seen(again, 341, 1.2, score=0.3, candidates=[[ann, 0.3], [bob, 0.1]])  # missed
        seen(bob, 1343, 0.4, score=0.6)  # mistaken
        seen(ann, 0, 0.4, video=tuesday, score=0.8)

    anns = [(1, start, start + 2, 100) for start in (0, 7, 39, 341, 1343)]
    bobs = [(2, 0, 4, 300), (2, 20, 22, 300)]  # the second is never detected
    strangers = [(3, 50, 52, 100), (4, 60, 62, 100)]
    truth = [mot("monday.txt", *anns, *bobs, *strangers), mot("tuesday.txt", (1, 0, 2, 100))]
    return truth, tmp_path / "story.db", [monday, tuesday]
