"""Where to draw a graph's words: neighbours close together, and no word over another."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

WIDTH = 920.0
"""Unconnected parts are set side by side up to this width, in pixels."""
ROW = 36.0
"""The height that one word needs, with the space around it."""
_STEP = np.array([88.0, 50.0])  # an edge's length across and down: words are wider than tall
_GAP = 16.0
_MARGIN = 30.0


def place(
    widths: Sequence[float], edges: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, tuple[float, float]]:
    """The centre of each word, given their widths, and the size of the whole drawing."""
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
        points = _separate(_by_stress(hops) * _STEP, sizes[part])
        points -= (points - sizes[part] / 2).min(axis=0)
        width, height = (points + sizes[part] / 2).max(axis=0)
        if left and left + width > WIDTH:
            left, top = 0.0, bottom + _GAP
        centres[part] = points + np.array([left, top]) + _MARGIN
        right, bottom = max(right, left + width), max(bottom, top + height)
        left += width + _GAP
    return centres, (right + 2 * _MARGIN, bottom + 2 * _MARGIN)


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


def _separate(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Push overlapping boxes apart the short way, spreading the drawing out if they jam."""
    needed = (sizes[:, None] + sizes) / 2
    order = np.sign(np.subtract.outer(range(len(points)), range(len(points))))[..., None]
    for step in range(1, 1000):
        offset = points[:, None] - points + 1e-6 * order
        overlap = needed - np.abs(offset)
        clash = (overlap > 1).all(axis=-1, keepdims=True) & (order != 0)
        if not clash.any():
            break
        short_way = overlap == overlap.min(axis=-1, keepdims=True)
        points = points + (np.sign(offset) * overlap * clash * short_way).sum(axis=1) / 2
        if step % 20 == 0:
            points = points * 1.05
    return points
