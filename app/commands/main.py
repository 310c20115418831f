"""The commands of `resight`, and how their errors are reported.

Every command's module is imported on every start, so each imports torch and its like only inside
the function that needs them.
"""

import logging
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from resight.app.commands import (
    correct,
    demo,
    evaluate,
    find,
    maintain,
    models,
    query,
    reembed,
    run,
    serve,
    track,
    train,
)
from resight.app.output.printer import WarningFormatter, note, say
from resight.configs import ResightError

BAD_INPUT = 2  # exit status
INTERRUPTED = 130  # what Typer returns in place of a KeyboardInterrupt

COMMANDS: list[Callable[..., None]] = [
    run.run,
    demo.demo,
    track.track,
    query.videos,
    query.objects,
    query.history,
    query.sightings,
    query.events,
    query.at,
    query.unsure,
    find.find,
    query.sql,
    query.export,
    correct.name,
    correct.merge,
    correct.split,
    correct.settle,
    maintain.forget,
    reembed.reembed,
    maintain.check,
    maintain.backup,
    evaluate.evaluate,
    train.train,
    serve.serve,
    models.models,
]

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def resight(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Track the objects in video and remember them: is this new, or seen before?"""
    if show_version:
        say(f"resight {version('resight')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def run_command(arguments: Sequence[str] | None) -> int:
    """Return the exit status, or raise `KeyboardInterrupt` if the command was stopped."""
    warnings = logging.StreamHandler()
    warnings.setFormatter(WarningFormatter())
    logging.basicConfig(handlers=[warnings])
    status = BAD_INPUT
    try:
        status = app(arguments, prog_name="resight", standalone_mode=False) or 0
    except ResightError as error:
        note(f"resight: {error}")
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        cause = " ".join(error.format_message().split()).rstrip(".")
        note(f"resight: {cause}; see `{context.command_path if context else 'resight'} --help`")
    except OSError as error:
        note(f"resight: {error}; check the path, its permissions and the free space")
    except typer.Abort:
        status = INTERRUPTED
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    return status
