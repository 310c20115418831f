"""Where things are: in zones, and on, inside or near each other."""

from collections.abc import Container, Iterator, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import area, coverage, sizes
from resight.models.interface import Floats
from resight.pipeline.detection.classes import PEOPLE
from resight.pipeline.relations.intervals import Fact
from resight.pipeline.relations.things import Thing

# Boxes alone cannot tell "on" or "inside" from "in front of", so the class has to allow it.
SEATS = frozenset(
    {"bed", "bench", "chair", "couch", "sofa"}
    | {"bicycle", "horse", "motorcycle", "skateboard", "snowboard", "surfboard"}
)
TABLES = frozenset({"counter", "desk", "dining table", "shelf", "table"})
SUPPORTS = SEATS | TABLES | {"book", "plate", "tray"}
VEHICLES = frozenset({"boat", "bus", "car", "train", "truck"})
CONTAINERS = VEHICLES | frozenset(
    {"backpack", "basket", "bowl", "box", "cup", "drawer", "handbag", "suitcase", "vase"}
    | {"microwave", "oven", "refrigerator", "sink"}
)

FOOT_HEIGHT_SHARE = 0.1  # of its height, above its lower edge: the point at which a thing stands
ZONE_MARGIN_WIDTHS = 0.1  # of its width that it must go past a zone's edge, to leave it
MIN_INSIDE_SHARE = 0.9  # of a box that lies in another, for it to be inside
MAX_AREA_SHARE = 0.5  # of another's area, at most, for a thing to be inside it or dwarfed by it
NEAR_GAP = 0.5  # of the smaller thing's longer side, between two boxes
APART_GAP = 0.75  # likewise, for them to be near no more
MAX_NEIGHBOURS = 3  # each thing can stay near this many, which bounds the rows for a crowd


def in_zones(thing: Thing, zones: Mapping[str, Floats], so_far: Container[Fact]) -> Iterator[Fact]:
    """A thing is where it stands, and a hand where its middle is."""
    left, top, right, bottom = thing.box.edges.tolist()
    foot = (
        (left + right) / 2,
        bottom - (0.5 if thing.is_hand else FOOT_HEIGHT_SHARE) * (bottom - top),
    )
    for zone, corners in zones.items():
        fact = Fact(thing, "in_zone", zone=zone)
        least = -ZONE_MARGIN_WIDTHS * (right - left) if fact in so_far else 0
        if cv2.pointPolygonTest(corners, foot, measureDist=True) >= least:
            yield fact


def resting(things: Sequence[Thing]) -> Iterator[Fact]:
    """Each thing is on the smallest support that it stands in, and likewise inside."""
    hosts = [thing for thing in things if thing.label in SUPPORTS or thing.label in CONTAINERS]
    if not hosts:
        return
    hosts.sort(key=lambda host: area(host.box.edges))
    edges, host_edges = _edges(things), _edges(hosts)
    _, top, _, bottom = host_edges.T
    stands = _stands_in(edges, host_edges)
    enclosed = (
        (coverage(edges, host_edges) >= MIN_INSIDE_SHARE)
        & (area(edges)[:, None] < MAX_AREA_SHARE * area(host_edges))
        & (edges[:, 3:] < bottom - FOOT_HEIGHT_SHARE * (bottom - top))  # or else it stands in front
    )
    for word, fits, allows in ("on", stands, _can_be_on), ("inside", enclosed, _can_be_inside):
        placed = set()
        for row, column in np.argwhere(fits).tolist():
            if row not in placed and allows(things[row], hosts[column]):
                placed.add(row)
                yield Fact(things[row], word, hosts[column])


def neighbours(things: Sequence[Thing], so_far: Container[Fact]) -> Iterator[Fact]:
    """A thing comes to be near only its nearest neighbour. The older of a pair is named first."""
    if len(things) < 2:
        return
    edges = _edges(things)
    gaps = (edges[:, None, :2] - edges[None, :, 2:]).max(axis=2)
    depths = np.abs(edges[:, 3:] - edges[:, 3])  # lower edges far apart: one is behind the other
    lengths = sizes(edges).max(axis=1) + 1
    distances = np.maximum(np.maximum(gaps, gaps.T), depths) / np.minimum.outer(lengths, lengths)
    areas = area(edges)
    within = _stands_in(edges, edges) & (
        areas[:, None] < MAX_AREA_SHARE * areas
    )  # on it, or in front
    distances[within | within.T] = np.inf
    np.fill_diagonal(distances, np.inf)
    for thing, row in zip(things, distances.tolist(), strict=True):
        close = sorted((distance, n) for n, distance in enumerate(row) if distance < APART_GAP)
        for rank, (distance, n) in enumerate(close[:MAX_NEIGHBOURS]):
            older, newer = sorted((thing, things[n]), key=lambda each: each.number)
            fact = Fact(older, "near", newer)
            if fact in so_far or (rank == 0 and distance < NEAR_GAP):
                yield fact


def _stands_in(edges: Floats, hosts: Floats) -> NDArray[np.bool_]:
    """(N, M): is the foot of each box in each host's box, or on its upper edge?"""
    left, top, right, bottom = edges.T[:, :, None]
    x, y = (left + right) / 2, bottom - FOOT_HEIGHT_SHARE * (bottom - top)
    return (hosts[:, 0] < x) & (x < hosts[:, 2]) & (hosts[:, 1] < bottom) & (y < hosts[:, 3])


def _edges(things: Sequence[Thing]) -> Floats:
    return np.array([thing.box.edges for thing in things])


def _can_be_on(thing: Thing, host: Thing) -> bool:
    if thing.label in PEOPLE:
        return host.label in SEATS
    fixture = thing.label in SEATS or thing.label in TABLES or thing.label in VEHICLES
    smaller = area(thing.box.edges) < area(host.box.edges)
    return host.label in SUPPORTS and not fixture and bool(smaller)


def _can_be_inside(thing: Thing, host: Thing) -> bool:
    allowed = VEHICLES if thing.label in PEOPLE else CONTAINERS
    return host.label in allowed and thing.label not in VEHICLES
