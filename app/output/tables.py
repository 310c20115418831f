"""How each kind of record reads in a table."""

from datetime import datetime
from functools import cache

from resight.app.output.printer import Columns
from resight.memory import Memory
from resight.memory.records import (
    Event,
    Evidence,
    Identity,
    Link,
    Moment,
    Object,
    Relation,
    State,
    Visit,
    Whereabouts,
)
from resight.memory.store.times import format_seconds


class Tables:
    def __init__(self, memory: Memory) -> None:
        self._video_names = cache(memory.video_names)

    def when(self, moment: Moment) -> str:
        in_video = f"{self._video_names()[moment.video]} {format_seconds(moment.time)}"
        return f"{_local(moment.clock)} {in_video}" if moment.clock else in_video

    def videos(self) -> Columns:
        return {
            "id": lambda video: video.id,
            "name": lambda video: video.name,
            "camera": lambda video: video.camera,
            "start": lambda video: video.start and _local(video.start),
            "length": lambda video: format_seconds(video.duration),
            "frames": lambda video: video.frames,
            "size": lambda video: f"{video.width}x{video.height}",
            "objects": lambda video: video.objects,
            "run": lambda video: "whole" if video.finished else "in part",
        }

    def objects(self) -> Columns:
        return {
            **_IDENTITY,
            "visits": lambda found: found.visits,
            "in view": lambda found: format_seconds(found.time_in_view),
            "first seen": lambda found: self.when(found.first_seen),
            "last seen": lambda found: self.when(found.last_seen),
        }

    def unsure(self) -> Columns:
        return {
            "id": lambda found: found.id,
            "label": lambda found: found.label,
            "first seen": lambda found: self.when(found.first_seen),
            "threshold": lambda found: _score(found.evidence.threshold),
            "might be": lambda found: ", ".join(
                f"{who(other)} at {_score(other.score)}" for other in found.evidence.candidates
            ),
        }

    def events(self) -> Columns:
        return {
            "id": lambda event: event.id,
            "when": self.when,
            "type": lambda event: event.type,
            "object": lambda event: who(Identity(event.object_id, event.label, event.name, False)),
            "detail": _detail,
        }

    def sightings(self) -> Columns:
        return {
            "id": lambda sighting: sighting.id,
            "from": lambda sighting: self.when(sighting.start),
            "for": lambda sighting: format_seconds(sighting.seconds),
            "frames": lambda sighting: f"{sighting.start.frame}-{sighting.end.frame}",
            "label": lambda sighting: sighting.label,
            "views": lambda sighting: len(sighting.views),
            "verdict": lambda sighting: _evidence(sighting.evidence),
        }

    def timeline(self) -> Columns:
        return {
            "from": lambda entry: self.when(entry.start),
            "for": lambda entry: format_seconds(entry.seconds),
            "what": _entry,
        }

    def scene(self) -> Columns:
        return {
            **_IDENTITY,
            "seen": lambda thing: "in view" if thing.in_view else self.when(thing.last_seen),
            "box": _box,
            "how": lambda thing: ", ".join(_states_and_relations(thing)),
            "last touched by": lambda thing: thing.last_touch and who(thing.last_touch.subject),
        }

    def ending(self, thing: Whereabouts) -> list[str]:
        """The last lines of a history."""
        place = ", ".join([f"at {_box(thing)}", *_states_and_relations(thing)])
        lines = [f"Last seen: {self.when(thing.last_seen)}, {place}"]
        if touch := thing.last_touch:
            return [*lines, f"Last touched: {self.when(touch.end)}, by {who(touch.subject)}"]
        return [*lines, "Last touched: no touch was seen"]


def who(thing: Identity) -> str:
    name = f" ({thing.name})" if thing.name else ""
    return f"{_label(thing, f' {thing.id}')}{name}"


def summary(found: Object) -> str:
    in_view = format_seconds(found.time_in_view)
    return f"{who(found)}: {counted(found.visits, 'visit')}, {in_view} in view"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _label(thing: Identity, number: str = "") -> str:
    return f"{thing.label}{number}{' (unsure)' if thing.provisional else ''}"


_IDENTITY: Columns = {"id": lambda thing: thing.id, "label": _label, "name": lambda it: it.name}


def _local(clock: datetime) -> str:
    return clock.astimezone().isoformat(timespec="seconds").replace("+00:00", "Z")


def _score(score: float | None) -> str | None:
    return None if score is None else f"{score:.2f}"


def _box(thing: Whereabouts) -> str:
    box = thing.box
    return f"({round(box.left)}, {round(box.top)})-({round(box.right)}, {round(box.bottom)})"


def _link(link: Link) -> str:
    return f"{who(link.subject)} {link.relation} {who(link.target)}"


def _states_and_relations(thing: Whereabouts) -> list[str]:
    return [*thing.states, *(f"in {zone}" for zone in thing.zones), *map(_link, thing.relations)]


def _grounds(reason: str | None, score: float | None, threshold: float | None) -> list[str]:
    parts = [f"by {reason}"] if reason else []
    if score is not None:
        needed = "" if threshold is None else f" (threshold {_score(threshold)})"
        parts.append(f"score {_score(score)}{needed}")
    return parts


def _evidence(evidence: Evidence) -> str:
    parts = [evidence.verdict, *_grounds(evidence.reason, evidence.score, evidence.threshold)]
    parts += [f"runner-up {who(it)} at {_score(it.score)}" for it in evidence.candidates[:1]]
    return ", ".join(parts)


def _entry(entry: Visit | State | Relation) -> str:
    if isinstance(entry, Visit):
        away = entry.absent_seconds
        return _evidence(entry.evidence) + (f", away {format_seconds(away)}" if away else "")
    if isinstance(entry, State):
        return f"  in {entry.zone}" if entry.zone else f"  {entry.state}"
    return f"  {_link(entry)}"


def _detail(event: Event) -> str:
    get = event.detail.get
    if event.type in ("state", "relation"):
        what = f"in {get('zone')}" if get("zone") else get("state")
        what = what or f"{get('relation')} {get('other_object_id') or 'a forgotten object'}"
        return what if get("active") else f"no longer {what}"
    parts = _grounds(get("reason"), get("score"), get("threshold"))
    if get("correction"):
        parts.append(event.detail["correction"])
    if get("previous_object_id") not in (None, event.announced_object_id):
        parts.append(f"was {get('previous_object_id')}")
    if get("runner_up"):
        parts.append(f"runner-up {get('runner_up')} at {_score(get('runner_up_score'))}")
    if get("absent_seconds"):
        parts.append(f"away {format_seconds(event.detail['absent_seconds'])}")
    if event.announced_object_id != event.object_id:
        parts.append(f"announced as {event.announced_object_id}")
    return ", ".join(parts)
