"""Progress of slow one-time work, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# Other live displays should draw on this console too, so that they stack instead of colliding.
console = Console(stderr=True)


@contextmanager
def working(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, or one line where stderr is no terminal. Yield a function that advances it."""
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
