"""A training's progress, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from resight.memory.store.times import format_seconds
from resight.models.progress import console
from resight.training.loop import Progress


@contextmanager
def showing() -> Iterator[Callable[[Progress], None]]:
    """Yield an `on_progress` that prints each validation, and on a terminal moves a bar."""
    columns = BarColumn(), TextColumn("{task.description}")
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1, visible=False)

        def show(now: Progress) -> None:
            if now.step > 1 and not bar.tasks[0].completed:
                console.print(f"Resuming after step {now.step - 1}", highlight=False)
            left = format_seconds(round(now.seconds_left))
            line = f"step {now.step}, {now.share:.0%}, {left} left, loss {now.loss:.2f}"
            bar.update(task, description=line, completed=now.share, visible=now.share < 1)
            if held_out := now.validation:
                scores = f"held-out F1 {held_out.f1:.1%}, AP50 {held_out.ap:.1%}"
                console.print(f"{line}, {scores}", highlight=False, soft_wrap=True)

        yield show
