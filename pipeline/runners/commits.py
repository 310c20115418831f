"""The policies by which sessions commit."""

from collections.abc import Sequence
from time import monotonic, thread_time

from threadpoolctl import threadpool_limits

from resight.common.errors import ResightError
from resight.memory.records import Event
from resight.memory.store.checkpoints import save_checkpoint
from resight.memory.writing.journal import Journal
from resight.pipeline.checkpoint.records import (
    CHECKPOINT,
    PERCEIVER_STATE,
    STEP_BATCH,
    Checkpoint,
    StepBatch,
)
from resight.pipeline.session import CommitPolicy, Session
from resight.pipeline.tracklets import Perceiver
from resight.pipeline.updates import Step

MAX_LAG_SECONDS = 1.0  # on the wall clock, by which readers may lag behind a run
MAX_UNCOMMITTED_SECONDS = 5.0  # of video, for a run that is much faster than real time
MAX_CHECKPOINT_SHARE = 0.03  # of a run's time; commits wait rather than let checkpoints take more


class ManualCommits(CommitPolicy):
    """Leaves the transaction to the caller, who passes events on only after committing it."""

    def is_due(self, session: Session) -> bool:
        return False

    def commit(self, session: Session, events: list[Event]) -> list[Event]:
        return events


class TimedCommits(CommitPolicy):
    """Commits at each event, and often enough between them. For video that cannot be read again."""

    def __init__(self) -> None:
        self._committed = monotonic()
        self._video_time = 0.0  # at that commit

    def is_due(self, session: Session) -> bool:
        return (
            session.writer.has_events
            or monotonic() - self._committed >= MAX_LAG_SECONDS
            or session.time - self._video_time >= MAX_UNCOMMITTED_SECONDS
        )

    def commit(self, session: Session, events: list[Event]) -> list[Event]:
        events = self._save(session, events)
        self._committed, self._video_time = monotonic(), session.time
        return events

    def _save(self, session: Session, events: list[Event]) -> list[Event]:
        session.writer.connection.commit()
        return events


class CheckpointCommits(TimedCommits):
    """Saves a checkpoint in each commit, from which a stopped run goes on exactly."""

    def __init__(self, perceiver: Perceiver) -> None:
        super().__init__()
        self._perceiver = perceiver
        self._pause = 0.0  # seconds after the last commit in which none is due

    def is_due(self, session: Session) -> bool:
        return monotonic() - self._committed >= self._pause and super().is_due(session)

    def commit(self, session: Session, events: list[Event]) -> list[Event]:
        began = thread_time()  # unlike the wall clock, it does not count a suspended process
        events = super().commit(session, events)
        self._pause = (thread_time() - began) / MAX_CHECKPOINT_SHARE
        return events

    def _save(self, session: Session, events: list[Event]) -> list[Event]:
        # A finished video needs no state, only the events that its listener may yet miss.
        checkpoint = Checkpoint(self._perceiver.state, session.state, session.gallery.state)
        state = b"" if session.finished else CHECKPOINT.dump(checkpoint)
        writer = session.writer
        save_checkpoint(writer.connection, writer.video_id, state, [event.id for event in events])
        return super()._save(session, events)


class JournalCommits(CheckpointCommits):
    """For a redo, which commits only at its end, so that readers keep the old results till then.

    In place of each earlier commit, the steps so far and the perceiver's state go to a journal.
    A resumed redo writes those steps again, in a small part of the time that perceiving them took.
    """

    def __init__(self, perceiver: Perceiver, journal: Journal) -> None:
        super().__init__(perceiver)
        self._journal = journal
        self._steps: list[Step] = []  # not yet in the journal
        self._events: list[Event] = []  # held back until the end

    def note(self, steps: Sequence[Step]) -> None:
        self._steps += steps

    def replay(self, session: Session) -> None:
        """Bring a new session and the perceiver to where the journal ends, if it is usable."""
        state = PERCEIVER_STATE.load(self._journal.state() or b"")
        if not state or not self._is_intact():
            return
        with threadpool_limits(1):  # as in a run; spare threads of BLAS and FAISS only spin
            for batch in map(STEP_BATCH.load, self._journal.entries()):
                session.apply_all(batch.steps if batch else [])
                self._steps.clear()
        self._perceiver.state = state
        self._journal.keep()

    def _save(self, session: Session, events: list[Event]) -> list[Event]:
        self._events += events
        if session.finished:
            events = super()._save(session, self._events)
            self._journal.discard()
            return events
        steps, self._steps = STEP_BATCH.dump(StepBatch(self._steps)), []
        self._journal.append(steps, PERCEIVER_STATE.dump(self._perceiver.state))
        return []

    def _is_intact(self) -> bool:
        try:
            return all(map(STEP_BATCH.is_intact, self._journal.entries()))
        except ResightError:  # the file is damaged
            return False
