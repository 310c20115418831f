"""`resight serve`: the viewer."""

from importlib.util import find_spec
from typing import Annotated

from typer import Option

from resight.app.commands.options import DEFAULT_DB, Db
from resight.app.output.printer import note, say
from resight.configs import ResightError

PORT = 8642


def serve(
    db: Db = DEFAULT_DB,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 for any free one.")] = PORT,
) -> None:
    """Browse a memory in a web page on this machine, at a private address."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise ResightError("the viewer needs the `serve` extra; pip install 'resight[serve]'")
    from resight.app.viewer import Viewer

    viewer = Viewer(db, port)
    say(viewer.url)
    note(f"Showing {db} to whoever has that address. Ctrl-C stops.")
    viewer.serve()
