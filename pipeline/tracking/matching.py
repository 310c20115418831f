"""How well each candidate fits each track, and the best assignment.

A fit is roughly the log-odds that the two are one thing. At 0 or below they are never linked.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from resight.common.boxes import Array, paired_iou
from resight.models.vectors import unit
from resight.pipeline.tracking.candidates import Candidates
from resight.pipeline.tracking.motion import Rows, same_size, to_boxes
from resight.pipeline.tracking.tracks import Tracks

GATE = 2.0  # deviations of a track's position by which a box may fail to touch its prediction
# Of the Student's t that errors follow; boxes often jump.
DEGREES_OF_FREEDOM = 2.0
CLUTTER = 0.085  # box sizes; a prediction vaguer than this counts against a link
CONFIDENCE_WEIGHT = 10.0  # gained for the candidate's confidence
OVERLAP_WEIGHT = 1.5  # gained for the IoU with the prediction
CLASS_WEIGHT = 3.0  # lost when the class scores have nothing in common with the track's
QUERY_WEIGHT = 5.0  # lost for the cosine distance between query embeddings

# A track that lives on duplicates of its neighbours is young or weak. It must not outbid them.
UNCONFIRMED_PENALTY = 3.0
YOUTH_PENALTY = 3.5  # lost by a new track, and none by one that has lasted `MATURE_SECONDS` seconds
MATURE_SECONDS = 1.0
STANDING_WEIGHT = 5.0  # gained for a track's recent confidence, above the usual
USUAL_CONFIDENCE = 0.9

# A plainly seen thing that is suddenly elsewhere inside the gate has darted, however unlikely its
# filter finds that. Any better explanation wins.
PLAIN_CONFIDENCE = 0.8
DARTED_FIT = 0.1  # the fit of such a pair, besides its IoU

MIN_FIT_MARGIN = 2.0  # a link is doubtful if an assignment without it fits within this much

_ALL_FOUR = np.ones(4)


def fits(tracks: Tracks, found: Candidates, previous: float) -> Array:
    """(T, D), and 0 for a pair that is ruled out. `previous` is when boxes last came."""
    rows, columns = _gate(tracks, found)
    predicted, confidence = tracks.motion.pose.take(rows, 0), found.confidence[columns]
    error, variance = tracks.motion.compare(rows, found.poses.take(columns, 0), confidence)
    overlap = paired_iou(to_boxes(predicted), found.boxes.take(columns, 0))
    misfit = (DEGREES_OF_FREEDOM + 1) * np.log1p(
        error**2 / (DEGREES_OF_FREEDOM * variance)
    ) + np.log(variance)
    fit = (
        2 * np.log(CLUTTER**2 * predicted[:, 2] * predicted[:, 3])
        - misfit @ (_ALL_FOUR / 2)
        + CONFIDENCE_WEIGHT * confidence
        + OVERLAP_WEIGHT * overlap
        + _standing(tracks)[rows]
    )
    if tracks.votes.shape[1] > 1:
        agreement = unit(tracks.votes) @ unit(found.class_scores).T
        fit -= CLASS_WEIGHT * (1 - agreement[rows, columns])
    if found.queries is not None:
        fit -= QUERY_WEIGHT * (1 - (tracks.queries @ found.queries.T)[rows, columns])
    darted = (
        ((tracks.seen == previous) & (tracks.confidence >= PLAIN_CONFIDENCE))[rows]
        & (confidence >= PLAIN_CONFIDENCE)
        & same_size(error, predicted)
    )
    table = np.zeros((len(tracks), len(found)))
    table[rows, columns] = np.maximum(fit, darted * (DARTED_FIT + overlap))
    return table


def _standing(tracks: Tracks) -> Array:
    youth = np.maximum(1 - (tracks.seen - tracks.born) / MATURE_SECONDS, 0)
    merit = STANDING_WEIGHT * (tracks.confidence - USUAL_CONFIDENCE)
    return merit - YOUTH_PENALTY * youth - UNCONFIRMED_PENALTY * ~tracks.confirmed


def _gate(tracks: Tracks, found: Candidates) -> tuple[Rows, ...]:
    pose = tracks.motion.pose
    reach = pose[:, 2:] / 2 + GATE * np.sqrt(tracks.motion.variance[:, :2])
    low, high, edges = pose[:, :2] - reach, pose[:, :2] + reach, found.boxes.T.copy()
    across = (low[:, :1] < edges[2]) & (high[:, :1] > edges[0])
    return (across & (low[:, 1:] < edges[3]) & (high[:, 1:] > edges[1])).nonzero()


def add_weak(fit: Array, sure: int, rows: Rows, columns: Rows) -> tuple[Rows, Rows]:
    """The second pass: offer the columns from `sure` on to the rows that are still unlinked."""
    if sure == fit.shape[1]:
        return rows, columns
    weak = fit[:, sure:].copy()
    weak[rows] = 0
    more_rows, more_columns = solve(weak)
    return np.concatenate([rows, more_rows]), np.concatenate([columns, more_columns + sure])


def solve(fit: Array) -> tuple[Rows, Rows]:
    """The rows and columns of the links with the greatest total fit."""
    rows, columns = linear_sum_assignment(fit, maximize=True)
    allowed = fit[rows, columns] > 0
    return rows[allowed], columns[allowed]


def close_calls(fit: Array, rows: Rows, columns: Rows) -> NDArray[np.bool_]:
    """Which links could go to another track at little loss, by a swap or to one left without."""
    links = np.arange(len(rows))
    rivals = fit.take(columns, 1)  # (T, L): each track's fit to each link's candidate
    own = rivals[rows, links]
    gain = rivals.copy()
    gain[rows] += rivals[rows].T - own[:, None]
    gain[rivals == 0] = gain[rows, links] = -np.inf
    return own - gain.max(0, initial=-np.inf) < MIN_FIT_MARGIN
