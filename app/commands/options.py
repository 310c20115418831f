"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

DEFAULT_DB = Path("resight.db")
TABLE_ROWS = 200  # shown unless --limit says otherwise
LARGEST = 2**62  # within SQLite's integers

FormatName = Literal["table", "json", "csv"]

Db = Annotated[Path, Option("--db", metavar="FILE", help="The memory.")]
Format = Annotated[FormatName, Option("--format", case_sensitive=False, help="How to print.")]
Limit = Annotated[
    int | None,
    Option(
        min=0,
        max=LARGEST,
        metavar="N",
        help=f"At most this many; 0 for all. A table stops at {TABLE_ROWS}, JSON and CSV do not.",
    ),
]
After = Annotated[
    int | None, Option(min=0, max=LARGEST, metavar="ID", help="Go on after the row with this id.")
]

Which = Annotated[str, Argument(metavar="ID", help="An object's id or name.")]
Object = Annotated[str | None, Option("--object", metavar="ID", help="An object's id or name.")]
Video = Annotated[
    str | None, Option("--video", metavar="WHICH", help="A video's id, path or file name.")
]
Label = Annotated[str | None, Option(help="What the object is, such as cup.")]
Name = Annotated[str | None, Option(help="The name that the object was given.")]
Since = Annotated[
    str | None, Option(metavar="TIME", help="A clock time, or a time in the video such as 1:30.")
]
Until = Annotated[
    str | None, Option(metavar="TIME", help="Likewise. A date takes in its whole day.")
]
Verdict = Annotated[str | None, Option(help="new, seen_before or unsure.")]
Zone = Annotated[str | None, Option(help="A zone of the config.")]
State = Annotated[str | None, Option(help="still, moving, held or in_zone.")]
Relation = Annotated[
    str | None, Option(help="touches, holds, on, inside, near, or one of your own.")
]

ConfigName = Annotated[
    str, Option("--config", "-c", metavar="PRESET|FILE.yaml", help="A preset or a YAML file.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one key of the config.")
]
