"""Stopping and resuming a redo, which commits nothing until its end.

Its journal keeps the steps so far and the perceiver after them. A resumed redo gives those steps
to the writer again, which takes a small part of the time that perceiving them did.
"""

from threadpoolctl import threadpool_limits

from resight.configs import ResightError
from resight.memory.writing.journal import Journal
from resight.pipeline.checkpoint import pickling
from resight.pipeline.session import Session
from resight.pipeline.tracklets import Embedders


def replay(journal: Journal, session: Session, embedders: Embedders) -> None:
    """Bring a recording that has just begun to where the journal ends, if that is of any use."""
    state = journal.state()
    perceiver = pickling.load_perceiver(state, embedders) if state else None
    if not perceiver or not _is_whole(journal):
        return
    with threadpool_limits(1):  # as in a run; spare threads of BLAS and FAISS only spin
        for entry in journal.entries():
            session.absorb(pickling.load_steps(entry), None)
    session.perceiver = perceiver
    session.writer.hold(0)
    journal.keep()


def keep_journal(journal: Journal, session: Session) -> None:
    """From now on, have the recording save to the journal whenever it would have committed."""
    steps = session.unsaved_steps = []

    def save() -> None:
        journal.append(pickling.dump(steps), pickling.dump(session.perceiver))
        steps.clear()

    session.writer.instead_of_commit = save


def _is_whole(journal: Journal) -> bool:
    try:
        return all(map(pickling.is_sealed, journal.entries()))
    except ResightError:
        return False
