"""Whatever is run, redone or stopped, the memory agrees with what its user has said."""

import math
import random
from contextlib import suppress

import pytest

from resight.configs import ResightError
from resight.memory import Memory
from tests.support.days import APPEARANCES, CAST, FPS, FRAMES, STAY, clock, film_day, owners, run

STEPS = 24


@pytest.fixture(autouse=True)
def commit_at_every_flush(monkeypatch):
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_LAG_SECONDS", 0)
    monkeypatch.setattr("resight.pipeline.runners.commits.MAX_CHECKPOINT_SHARE", math.inf)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    return {day: film_day(folder / f"{day}.mp4", day) for day in CAST}


class User:
    """Acts on a memory, and keeps a plain account of what must be in it."""

    def __init__(self, db, videos, chance):
        self.db, self.videos, self.chance = db, videos, chance
        self.was_run = set()  # appearances
        self.forgotten = set()
        self.vouched = {}  # for an appearance, the id that a correction has tied it to
        self.names = {}  # by id
        self.erased_names = set()
        self.memory = None

    @property
    def ids(self):
        return {each: min(ids) for each, ids in owners(self.memory).items()}

    def appearances_of(self, *object_ids):
        return {each: owner for each, owner in self.ids.items() if owner in object_ids}

    def some_object(self):
        return self.chance.choice(sorted(set(self.ids.values())))

    def run(self, days=None, stop=None, **options):
        days = days or sorted(self.chance.sample(list(CAST), self.chance.randint(1, 3)))
        done = run(self.db, *(self.videos[day] for day in days), stop=stop, **options)
        self.memory = Memory(self.db)
        for day in days[: len(done)]:
            own = {each for each in APPEARANCES if each.day == day}
            self.was_run |= own
            self.forgotten -= own if options.get("unforget") else set()
        return done

    def redo(self):
        self.run(redo=True)

    def unforget(self):
        self.run([self.chance.choice(list(CAST))], unforget=True)

    def stop_a_run(self):
        """In an empty stretch, so that what comes before it is whole."""
        day, time = self.chance.choice(list(CAST)), self.chance.choice([5, 11])
        self.run([day], stop=(day, time * FPS))
        self.was_run |= {each for each in APPEARANCES if each.day == day and each.start < time}

    def stop_a_redo(self):
        days = [video.name[:3] for video in self.memory.videos() if video.finished]
        stop = self.chance.choice(days or [None]), self.chance.randrange(1, FRAMES)
        if days and len(self.run(days, stop, redo=True)) < len(days) and self.chance.random() < 0.5:
            self.check()
            skipped = [summary.skipped for summary in self.run(days, redo=True)]
            assert skipped == [days.index(day) < days.index(stop[0]) for day in days]

    def name(self):
        object_id, name = self.some_object(), f"Name{self.chance.getrandbits(32):x}"
        self.memory.name(object_id, name)
        self.names[object_id] = name

    def merge(self):
        source, target = self.some_object(), self.some_object()
        both = self.appearances_of(source, target)
        self.memory.merge(source, target)
        self.vouched |= dict.fromkeys(both, target)
        if name := self.names.pop(source, None):
            self.names.setdefault(target, name)

    def split(self):
        own = self.appearances_of(source := self.some_object())
        moved = self.chance.choice(sorted(own))
        stretch = {"video": moved.day, "since": moved.start, "until": moved.start + STAY}
        self.vouched |= own | {moved: self.memory.split(source, **stretch).id}

    def forget_object(self):
        own = self.appearances_of(object_id := self.some_object())
        self.memory.forget(object_id)
        self._forgot(own)

    def forget_video(self):
        day = self.chance.choice(list(CAST))
        self.memory.forget(video=day)
        self._forgot(each for each in APPEARANCES if each.day == day)

    def forget_before(self):
        cutoff = clock(self.chance.choice(["mon", "tue"]), self.chance.choice([4, 10, 100]))
        days = {video.name[:3] for video in self.memory.videos()}
        self.memory.forget(before=cutoff)
        self._forgot(a for a in APPEARANCES if a.day in days and clock(a.day, a.start) < cutoff)

    def _forgot(self, appearances):
        self.forgotten |= set(appearances)
        self.vouched = {each: n for each, n in self.vouched.items() if each not in self.forgotten}
        for gone in self.names.keys() - set(self.ids.values()):
            self.erased_names.add(self.names.pop(gone))
        held = b"".join(path.read_bytes() for path in self.db.parent.iterdir())
        assert [name for name in self.erased_names if name.encode() in held] == []

    def check(self):
        found = owners(self.memory)
        assert found.keys() == self.was_run - self.forgotten
        assert {each: found[each] for each in self.vouched} == {
            each: {object_id} for each, object_id in self.vouched.items()
        }
        assert {thing.id: thing.name for thing in self.memory.objects() if thing.name} == self.names
        assert self.memory.check() == []


CORRECTIONS = [User.name, User.name, User.merge, User.merge, User.split, User.split]
FORGETTING = [User.forget_object, User.forget_video, User.forget_before]
RUNS = [User.run, User.redo, User.redo, User.redo, User.stop_a_run, User.stop_a_redo, User.unforget]


@pytest.mark.parametrize("seed", range(5))
def test_the_memory_agrees_with_a_plain_account(tmp_path, videos, seed):
    chance = random.Random(seed)
    user = User(tmp_path / "m.db", videos, chance)
    user.run()
    for _ in range(STEPS):
        act = chance.choice([*CORRECTIONS, *FORGETTING, *RUNS] if user.ids else RUNS)
        print(act.__name__)
        with suppress(*([] if act in RUNS else [ResightError])):  # such as an impossible merge
            act(user)
        user.check()
