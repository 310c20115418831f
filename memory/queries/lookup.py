"""From what a person typed to what the memory holds, or to a message with the nearest match."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select

from resight.common.errors import ResightError, suggest
from resight.memory.records import RELATIONS, Identity
from resight.memory.store.schema import corrections, objects, relations, videos
from resight.memory.store.statements import IDS
from resight.memory.store.timeline import AnyRow

Which = int | str  # an object's id or name
WhichVideo = int | str | Path  # a video's id, path or file name

LIVING = objects.c.successor_id.is_(None) & ~objects.c.forgotten
MOST_CHOICES = 30  # listed in a message

_ID = re.compile(r"#?([0-9]{1,18})")
_asked = objects.alias()
_IDENTITIES = (
    select(_asked.c.id, *objects.c["id", "label", "name", "provisional"])
    .join_from(_asked, objects, objects.c.id == func.coalesce(_asked.c.successor_id, _asked.c.id))
    .where(_asked.c.id.in_(IDS), LIVING)
)


def fold(text: str) -> str:
    """Equal for spellings that a person takes for one: `Wine_Glass` and `wine glass`."""
    words = re.sub(r"[_-]", " ", unicodedata.normalize("NFKC", text)).split()
    return " ".join(words).casefold()


def as_id(which: object) -> int | None:
    match = _ID.fullmatch(str(which).strip())
    return int(match[1]) if match else None


def find_word(kind: str, word: str, known: Collection[str]) -> str:
    fits = [word] if word in known else [choice for choice in known if fold(choice) == fold(word)]
    if not fits:
        raise ResightError(f"there is no {kind} {word!r}; {_hint(word, known)}")
    if len(fits) > 1:
        raise ResightError(f"{word!r} fits {' and '.join(map(repr, fits))}; spell one exactly")
    return fits[0]


def find_stored(
    connection: Connection, column: Column[Any], word: str, *among: ColumnElement[bool]
) -> str:
    """The spelling of `word` in `column`."""
    stored = select(column).where(column.is_not(None), *among)
    if connection.scalar(stored.where(column == word).limit(1)):
        return word
    return find_word(column.name, word, connection.scalars(stored.distinct()).all())


def find_labels(connection: Connection, word: str) -> tuple[str, ...]:
    """Every spelling of a label, since one detector's `Person` is another's `person`."""
    # Where there is none, `find_stored` words the error.
    return _spellings_of_label(connection, word) or (
        find_stored(connection, objects.c.label, word, LIVING),
    )


def relation_names(connection: Connection) -> list[str]:
    """The built-in relations, then any that a caller's own rules have stored."""
    return list(dict.fromkeys([*RELATIONS, *_distinct(connection, relations.c.relation)]))


def names(connection: Connection) -> dict[str, int]:
    named = select(objects.c.name, objects.c.id).where(objects.c.name > "")
    return {row.name: row.id for row in connection.execute(named)}


def find_object(connection: Connection, which: Which) -> int:
    """The id of the living object that an id, a name, or the label of just one thing leads to."""
    if (object_id := as_id(which)) is None:
        return _find_by_word(connection, str(which))
    if found := identities(connection, [object_id]):
        if isinstance(which, str):  # some detectors' classes are numbers
            _refuse_label(connection, which, found[object_id].id)
        return found[object_id].id
    newest = connection.scalar(select(func.max(objects.c.id))) or 0
    if 0 < object_id <= newest:
        raise ResightError(f"object {object_id} was forgotten; `resight objects` lists the rest")
    known = f"ids go up to {newest}" if newest else "this memory has none yet"
    raise ResightError(f"there is no object {object_id}; {known}")


def dormant_objects(connection: Connection, which: Which) -> list[int]:
    """The corrected objects with this id or name that a redo left without sightings.

    Their names and anchors wait for a redo that finds them again.
    """
    waiting = select(*corrections.c["object_id", "name"]).join_from(
        corrections, objects, objects.c.id == corrections.c.object_id
    )
    word, object_id = fold(str(which)), as_id(which)
    if word in map(fold, names(connection)):
        return []
    rows = connection.execute(waiting.where(objects.c.forgotten))
    return sorted({n for n, name in rows if n == object_id or (name and fold(name) == word)})


def identities(connection: Connection, object_ids: Iterable[int]) -> dict[int, Identity]:
    """Who each id now leads to. Ids that lead to no living object are left out."""
    rows = connection.execute(_IDENTITIES, {"ids": json.dumps(list(object_ids), default=int)})
    return {row[0]: Identity(*row[1:]) for row in rows}


def find_video(connection: Connection, which: WhichVideo | None) -> AnyRow:
    """The video with this id, path or name. None will do if the memory has only one."""
    known = connection.execute(select(*videos.c["id", "name", "path"])).all()
    if which is None and len(known) != 1:
        raise ResightError(f"this memory has {len(known)} videos; choose one with --video")
    found = known if which is None else _videos_meant(known, which)
    if not found:
        hint = _hint(Path(str(which)).name, {video.name for video in known})
        raise ResightError(f"there is no video {str(which)!r} in this memory; {hint}")
    if len(found) > 1:
        ids = _some([video.id for video in found])
        raise ResightError(
            f"{str(which)!r} fits videos {ids}; give a whole path, or an id as '#{found[-1].id}'"
        )
    return connection.execute(select(videos).where(videos.c.id == found[0].id)).one()


def video_with(connection: Connection, fingerprint: str) -> AnyRow | None:
    return connection.execute(select(videos).where(videos.c.fingerprint == fingerprint)).first()


def _videos_meant(known: Sequence[AnyRow], which: WhichVideo) -> list[AnyRow]:
    """Every video that `which` could stand for: as an id, as a path, and as a name."""
    if isinstance(which, int):
        return [video for video in known if video.id == which]
    text, video_id = str(which), as_id(which)
    paths = text, str(Path(text).expanduser().resolve())
    at_path = [video for video in known if video.path in paths]
    if at_path and isinstance(which, Path):
        return at_path
    named = [video for video in known if video.name == text] or [
        video for video in known if fold(text) in _spellings(video.name)
    ]
    if text.startswith("0") and not (at_path or named):
        return []  # how cameras number their files, one of which may have just been forgotten
    meant = {video_id, *(video.id for video in at_path + named)}
    return [video for video in known if video.id in meant]


def _find_by_word(connection: Connection, word: str) -> int:
    named = names(connection)
    if found := [object_id for name, object_id in named.items() if fold(name) == fold(word)]:
        _refuse_label(connection, word, found[0])
        return found[0]
    if not (found := _labelled(connection, word)):
        hint = _hint(word, [*named, *_labels(connection)])
        raise ResightError(f"there is no object {word!r}; {hint}")
    if len(found) > 1:
        raise ResightError(f"{word!r} fits objects {_some(found)}; give an id")
    return found[0]


def _refuse_label(connection: Connection, word: str, object_id: int) -> None:
    """Refuse an object's id or name that is also what other objects are, and it is not."""
    label = fold(identities(connection, [object_id])[object_id].label)
    if label != fold(word) and (others := _labelled(connection, word)):
        raise ResightError(
            f"{word!r} fits objects {_some([object_id, *others])}; give an id as '#{object_id}'"
        )


def _labels(connection: Connection) -> Iterator[str]:
    return _distinct(connection, objects.c.label, LIVING)


def _distinct(
    connection: Connection, column: Column[str], *where: ColumnElement[bool]
) -> Iterator[str]:
    """An indexed column's words, each by one seek in the index: DISTINCT would read every row."""
    following = select(column).where(*where).order_by(column).limit(1)
    word: str | None = ""
    while word := connection.scalar(following.where(column > word)):
        yield word


def _spellings_of_label(connection: Connection, word: str) -> tuple[str, ...]:
    return tuple(label for label in _labels(connection) if fold(label) == fold(word))


def _labelled(connection: Connection, word: str) -> list[int]:
    labels = _spellings_of_label(connection, word)
    alike = select(objects.c.id).where(LIVING, objects.c.label.in_(labels))
    return list(connection.scalars(alike.limit(MOST_CHOICES + 1)))


def _spellings(file_name: str) -> tuple[str, str]:
    return fold(file_name), fold(Path(file_name).stem)


def _some(ids: list[int]) -> str:
    return ", ".join(map(str, ids[:MOST_CHOICES])) + (" and more" if ids[MOST_CHOICES:] else "")


def _hint(word: str, known: Collection[str]) -> str:
    hint = suggest(word, known)
    too_long = len(known) > MOST_CHOICES and not hint.endswith("?")
    return f"none of the {len(known):,} known is spelt like it" if too_long else hint
