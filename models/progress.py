"""Progress of slow one-time work, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from resight.common.escaping import printable

# Other live displays should draw on this console too, so that they stack instead of colliding.
console = Console(stderr=True)


@contextmanager
def working(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, or one line where stderr is no terminal. Yield a function that advances it."""
    description = printable(description)
    if not console.is_terminal:
        console.print(description, markup=False, highlight=False, soft_wrap=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        yield partial(progress.advance, progress.add_task(description, total=total))


@contextmanager
def counting(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show frames done and time left, on a terminal. Yield a function that sets the count."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(printable(description), total=total)
        yield lambda done: progress.update(task, completed=done)
