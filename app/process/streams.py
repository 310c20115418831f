"""Standard streams that are safe to use, even if they are closed or their reader has gone."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from resight.app.process import signals

STDOUT, STDERR = 1, 2  # file descriptors


@contextmanager
def guarded() -> Iterator[None]:
    _replace_closed()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as JSON must be, whatever the locale
    with (
        redirect_stdout(cast(TextIO, _GuardedStream(sys.stdout, STDOUT))),
        redirect_stderr(cast(TextIO, _GuardedStream(sys.stderr, STDERR))),
    ):
        yield


def discard(descriptor: int) -> None:
    """Send all further output to the null device, including what is still buffered."""
    with open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), descriptor)


def _replace_closed() -> None:
    """Open the null device for each closed stream.

    A new file gets the lowest free descriptor, so in this order each gets its own. Left free, it
    would go to a file of the user's, which a library's stray message would then damage.
    """
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", closefd=False))


class _GuardedStream:
    """Output that fails only once, and is discarded from then on.

    Losing stderr stops nothing. Losing the reader of stdout stops the command as a signal does.
    """

    def __init__(self, stream: TextIO, descriptor: int) -> None:
        self._stream = stream
        self._descriptor = descriptor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            discard(self._descriptor)
            # After Ctrl-C or a hang-up the reader is often gone too, and the clean-up must go on.
            if self._descriptor == STDERR or signals.received():
                return
            if not isinstance(error, BrokenPipeError):
                raise OSError(error.errno, error.strerror, "standard output") from None
            signals.stop(signals.SIGPIPE)
