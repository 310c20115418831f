"""The entry point of the `resight` command.

It imports almost nothing until the signals are handled, so that Ctrl-C is quiet from the start.
"""

from collections.abc import Sequence

from resight.app.process import dropped_interrupts, signals, streams


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    with signals.handled(), dropped_interrupts.raised_again(), streams.guarded():
        try:
            from resight.app.commands.main import run_command

            return run_command(arguments)
        except BaseException as error:
            # A library that is interrupted, above all in its import, may raise an error of its own.
            if not (signals.received() or isinstance(error, KeyboardInterrupt)):
                raise
            if signals.received():
                streams.discard(streams.STDOUT)  # or the exit could wait for a stalled reader
            return signals.exit_status()
