"""Raising a `KeyboardInterrupt` again where Python had to drop it.

That happens in a finaliser, in a weak reference's callback (every import has one), and in the
callback by which PyAV reads a pipe. Python would print a traceback there, and go on.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer, main_thread

from resight.app.process import signals

RETRY_SECONDS = 0.05
MAX_RETRIES = 5


@contextmanager
def raised_again() -> Iterator[None]:
    usual_hook = sys.unraisablehook
    retries: list[Timer] = []

    def hook(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            usual_hook(dropped)
        elif len(retries) < MAX_RETRIES:
            signals.listen(signal.SIGINT)
            retries.append(Timer(RETRY_SECONDS, _interrupt_main_thread))
            retries[-1].start()
        else:
            # PyAV drops every one while its pipe is silent. A memory survives this as any kill.
            os._exit(signals.exit_status())

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for retry in retries:
            retry.cancel()


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # aimed at that thread, so that it also ends a read that is blocked
        signal.pthread_kill(main_thread().ident or 0, signal.SIGINT)
