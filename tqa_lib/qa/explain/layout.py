"""Where to draw a graph's words: neighbours close together, and no word over another."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

WIDE, NARROW = 940.0, 340.0
"""The pixels that a drawing may take across on a computer's screen, and on a phone's."""
ROW = 36.0
"""The height that one word needs, with the space around it."""
_STEP = np.array([88.0, 50.0])  # an edge's length across and down: words are wider than tall
_GAP = 16.0
_MARGIN = np.array([4.0, 30.0])


def place(
    widths: Sequence[float], edges: Sequence[tuple[int, int]], limit: float
) -> tuple[np.ndarray, tuple[float, float]]:
    """The centre of each word, given their widths, and the size of the whole drawing.

    It is no wider than `limit`, unless a single word is.
    """
    room = limit - 2 * _MARGIN[0]
    sizes = np.array([(width + _GAP, ROW) for width in widths]).reshape(-1, 2)
    linked = np.zeros((len(sizes), len(sizes)))
    for a, b in edges:
        linked[a, b] = linked[b, a] = a != b
    count, part_of = connected_components(linked)
    parts = sorted((np.flatnonzero(part_of == n) for n in range(count)), key=len, reverse=True)
    centres = np.zeros_like(sizes)
    left = top = right = bottom = 0.0
    for part in parts:
        hops = shortest_path(linked[np.ix_(part, part)], unweighted=True)
        points = _separate(_fitted(_by_stress(hops), sizes[part], room), sizes[part], room)
        points -= (points - sizes[part] / 2).min(axis=0)
        width, height = (points + sizes[part] / 2).max(axis=0)
        if left and left + width > room:
            left, top = 0.0, bottom + _GAP
        centres[part] = points + np.array([left, top]) + _MARGIN
        right, bottom = max(right, left + width), max(bottom, top + height)
        left += width + _GAP
    return centres, (right + 2 * _MARGIN[0], bottom + 2 * _MARGIN[1])


def _by_stress(hops: np.ndarray) -> np.ndarray:
    """Points about as far apart as their nodes are in the graph, lying along the x axis.

    Stress majorisation (Gansner, Koren and North 2004), started from classical scaling.
    """
    count = len(hops)
    if count < 3:
        return np.stack([np.arange(count), np.zeros(count)], axis=1)
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)  # twins start on one spot
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(150):
        apart = np.linalg.norm(points[:, None] - points, axis=-1)
        pull = weights * hops / np.maximum(apart, 1e-9)
        points = solve @ (np.diag(pull.sum(axis=1)) - pull) @ points
    return points @ np.linalg.svd(points, full_matrices=False)[2].T


def _fitted(points: np.ndarray, sizes: np.ndarray, room: float) -> np.ndarray:
    """In pixels around the origin. What is far too long for the page runs down it."""
    room = max(room - sizes[:, 0].mean(), 1)
    if np.ptp(points[:, 0]) * _STEP[0] > 1.3 * room:
        points = points[:, ::-1]
    points = (points - (points.min(axis=0) + points.max(axis=0)) / 2) * _STEP
    return points * [room / max(np.ptp(points[:, 0]), room), 1]


def _separate(points: np.ndarray, sizes: np.ndarray, room: float) -> np.ndarray:
    """Push overlapping boxes apart the short way, spreading the drawing out if they jam."""
    reach = np.maximum(room - sizes[:, 0], 0) / 2
    needed = (sizes[:, None] + sizes) / 2
    order = np.sign(np.subtract.outer(range(len(points)), range(len(points))))[..., None]
    for step in range(1, 1000):
        points[:, 0] = points[:, 0].clip(-reach, reach)
        offset = points[:, None] - points + 1e-6 * order
        overlap = needed - np.abs(offset)
        clash = (overlap > 1).all(axis=-1, keepdims=True) & (order != 0)
        if not clash.any():
            break
        short_way = overlap == overlap.min(axis=-1, keepdims=True)
        if step > 100:  # the page's edges are in the way
            short_way = np.array([False, True])
        points = points + (np.sign(offset) * overlap * clash * short_way).sum(axis=1) / 2
        if step % 20 == 0:
            points = points * 1.05
    return points
