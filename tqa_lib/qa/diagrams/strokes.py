"""Where an arrow or a line begins and ends, from its shape. Points are (x, y) in pixels."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]
Vector = NDArray[np.float64]

_SHORTEST = 20
_RADIUS = 16  # of the neighbourhood in which the end of a line looks lopsided
_MOST_ENDS = 60
_LARGEST_ARROW = 20_000  # in area


@dataclass(frozen=True)
class End:
    """Where a stroke stops, and the unit vector in which it would go on."""

    point: Vector
    heading: Vector


Stroke = tuple[End, End]


def disc(diameter: int) -> NDArray[np.uint8]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)).astype(np.uint8)


def block_arrow(shape: Mask, corner: NDArray[np.int64]) -> Stroke | None:
    """The stroke of a fat arrow, known by a triangle behind two notches; None for other shapes."""
    if min(shape.shape) < _SHORTEST or shape.sum() > _LARGEST_ARROW:
        return None
    smooth = cv2.medianBlur(np.pad(shape, 3).astype(np.uint8), 5)
    contours, _ = cv2.findContours(
        smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(corner - 3).tolist()
    )
    if len(contours) != 1:
        return None
    outline = cv2.approxPolyDP(contours[0], 3.5, closed=True).reshape(-1, 2).astype(np.float32)
    notches = _notches(outline)
    if len(notches) > 3:  # a third may be a swallow tail
        return None
    for first, second in itertools.permutations(notches, 2):
        head, rest = np.split(np.roll(outline, -first, 0), [(second - first) % len(outline) + 1])
        if stroke := _arrow(head, np.vstack([head[-1], rest, head[0]])):
            return stroke
    return None


def line_strokes(shape: Mask, corner: NDArray[np.int64]) -> list[Stroke]:
    """The strokes in a piece of thin ink: one curve, or straight lines that may cross or branch.

    Anything more tangled is a line drawing, and has none.
    """
    if np.hypot(*shape.shape) < _SHORTEST:
        return []
    ends = _ends(shape)
    if not 2 <= len(ends) <= _MOST_ENDS:
        return []
    pairs = sorted(itertools.combinations(ends, 2), key=_length, reverse=True)
    if _length(pairs[0]) < _SHORTEST:
        return []
    strokes = [_straight(*pair) for pair in pairs if _is_inked(shape, pair)]
    explained = np.zeros(shape.shape, np.uint8)
    for a, b in strokes:
        cv2.line(explained, a.point.astype(int).tolist(), b.point.astype(int).tolist(), 1, _RADIUS)
    if explained[shape].mean() < 0.7:
        strokes = pairs[:1] if len(ends) <= 3 else []
    return [
        (End(a.point + corner, a.heading), End(b.point + corner, b.heading)) for a, b in strokes
    ]


def _notches(outline: NDArray[np.float32]) -> list[int]:
    """The corners at which a polygon turns sharply inwards."""
    sides = np.diff(outline, axis=0, append=outline[:1]) @ np.array([1, 1j])
    turns = np.angle(sides * np.roll(sides, 1).conj(), deg=True)
    return np.flatnonzero(turns * np.sign(turns.sum()) < -35).tolist()


def _arrow(head: NDArray[np.float32], shaft: NDArray[np.float32]) -> Stroke | None:
    """The stroke of two polygons that meet at a neck, if they are a head and a shaft."""
    if len(head) < 4 or len(shaft) < 3:
        return None
    neck, width = (head[0] + head[-1]) / 2, np.linalg.norm(head[0] - head[-1])
    along = unit((head[0] - head[-1])[::-1] * (1, -1))
    along *= np.sign((head - neck).sum(axis=0) @ along)
    ahead, across = (head - neck) @ along, (head - neck) @ (along[::-1] * (1, -1))
    barbs, from_neck = np.ptp(across), np.linalg.norm(shaft - neck, axis=1)
    triangle, _ = cv2.minEnclosingTriangle(head[:, None])
    if (
        cv2.contourArea(head) > 0.7 * triangle
        and ahead[[across.argmin(), across.argmax()]].mean() < 0.4 * ahead.max()  # unlike a fin
        and min(across.max(), -across.min()) > max(0.6 * width, 0.35 * barbs)
        and from_neck.max() > 0.4 * barbs
        and cv2.contourArea(shaft) < 1.4 * width * from_neck.max()
    ):
        tail = shaft[from_neck > 0.85 * from_neck.max()].mean(axis=0).astype(float)
        return End(tail, unit(tail - neck)), End(head[ahead.argmax()].astype(float), along)
    return None


def _ends(shape: Mask) -> list[End]:
    """The places where the nearby ink lies all to one side. An arrowhead counts as one."""
    ink, near = shape.astype(np.float32), disc(2 * _RADIUS + 1).astype(np.float32)
    offsets = np.arange(-_RADIUS, _RADIUS + 1, dtype=np.float32)
    mass, *moments = (
        cv2.filter2D(ink, -1, kernel, borderType=cv2.BORDER_CONSTANT)
        for kernel in (near, near * offsets, near * offsets[:, None])
    )
    outward = -np.stack(moments, axis=-1) / np.maximum(mass, 1)[..., None]
    lopsided = np.linalg.norm(outward, axis=-1) * shape
    tips = (lopsided > 0.42 * _RADIUS).astype(np.uint8)
    clusters, _ = ndimage.label(cv2.dilate(tips, disc(_RADIUS + 1)))
    ends = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(clusters), 1):
        local = lopsided[rows, columns] * (clusters[rows, columns] == number)
        y, x = np.nonzero(local > 0.85 * local.max())
        y, x = y + rows.start, x + columns.start
        ends.append(End(np.array([x.mean(), y.mean()]), unit(outward[y, x].mean(axis=0))))
    return ends


def _straight(a: End, b: End) -> Stroke:
    heading = unit(b.point - a.point)
    return End(a.point, -heading), End(b.point, heading)


def _is_inked(shape: Mask, stroke: Stroke) -> bool:
    x, y = np.linspace(stroke[0].point, stroke[1].point, 50).round().astype(int).T
    return bool(shape[y, x].mean() > 0.85)


def _length(stroke: Stroke) -> float:
    return float(np.linalg.norm(stroke[0].point - stroke[1].point))


def unit(vector: NDArray[np.number]) -> Vector:
    return vector.astype(float) / max(float(np.linalg.norm(vector)), 1e-9)
