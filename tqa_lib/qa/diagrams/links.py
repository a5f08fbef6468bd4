"""Which labels of an image are related, by the arrows, leader lines and pictures between them."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.boxes import centre, neighbours, titles
from tqa_lib.qa.diagrams.drawing import SIDE, Drawing, read_drawing
from tqa_lib.qa.diagrams.graph import Box, DiagramGraph, Point, undirected
from tqa_lib.qa.diagrams.pixels import resized
from tqa_lib.qa.diagrams.strokes import End, unit

_REACH = 140  # how far an arrow may stop short of what it points at
_TOUCHING = 5
_CAPTION_GAP = 60
_SHORTEST_RUN = 25

Link = tuple[tuple[int, End], tuple[int, End]]
"""The two ends of a stroke, each with the label or picture that it reaches."""


def linked_graph(image: Image.Image, labels: Sequence[TextBox]) -> DiagramGraph:
    """Join the labels at the two ends of a stroke, and neighbouring labels of one picture.

    A label belongs to the picture that its leader line enters or, failing that, to one beside it.
    A stroke that ends at a picture ends at the picture's nearest label.
    """
    scale = SIDE / max(image.size)
    boxes = [_scaled(label.box, scale) for label in labels if label.box]
    if len(boxes) < 2:
        return DiagramGraph(tuple(labels), (), len(labels))
    drawing = read_drawing(np.asarray(resized(image, SIDE)), boxes)
    spots, links = _attach(drawing, boxes, titles(labels))

    def name(thing: int, end: End) -> int:
        own = spots.get(thing, {})
        return min(own, key=lambda label: math.dist(own[label], end.point), default=thing)

    pairs = [(name(*start), name(*end)) for start, end in links]
    edges = _past_unnamed(pairs, len(boxes))
    edges += [edge for own in spots.values() for edge in neighbours(own)]
    joined = {label for edge in edges for label in edge}
    return DiagramGraph(
        tuple(labels), undirected(edges), len(labels) - len(titles(labels) - joined)
    )


def _attach(
    drawing: Drawing, boxes: Sequence[Box], titled: set[int]
) -> tuple[dict[int, dict[int, Point]], list[Link]]:
    """For each picture, the spot that each of its labels means; and the strokes left to link."""
    everything = _Nearest(drawing.things, drawing.things >= 0)
    pictures = _Nearest(drawing.things, drawing.things >= len(boxes))
    beside = [pictures.beside(box) for box in boxes]
    spots: dict[int, dict[int, Point]] = defaultdict(dict)
    links = []
    for stroke in drawing.strokes:
        (a, _, start), (b, gap, end) = sorted(
            ((*everything.ahead(end), end) for end in stroke), key=lambda found: found[:2]
        )
        if a < 0 or a == b:
            continue
        enters = a < len(boxes) <= b and gap <= _TOUCHING
        # From the caption of one picture into another, it is an arrow and no leader line.
        if enters and (beside[a][0] == b or beside[a][1] > _CAPTION_GAP / 2):
            spots[b].setdefault(a, _tip(drawing, end, spread=15) or tuple(end.point))
        else:
            links.append(((a, start), (b, end)))

    placed = titled.union(*spots.values())
    for label, (picture, gap, entry) in enumerate(beside):
        if label not in placed and gap <= _CAPTION_GAP:
            # A leader line too short to be seen apart from its picture brings that up close.
            tip = _tip(drawing, entry, spread=50) if gap <= 3 * _TOUCHING else None
            spots[picture][label] = tip or centre(boxes[label])
    return spots, links


class _Nearest:
    """Finds the nearest of some things to any place in the image."""

    def __init__(self, things: NDArray[np.int32], wanted: NDArray[np.bool_]) -> None:
        distance, self.pixel = ndimage.distance_transform_edt(~wanted, return_indices=True)
        self.distance = distance if wanted.any() else np.full(things.shape, np.inf)
        self.thing = things[tuple(self.pixel)]

    def ahead(self, end: End) -> tuple[int, float]:
        """What a stroke points at, or -1, and how far off it is."""
        steps = np.arange(_REACH)
        y, x = _along(end.point, end.heading, steps, self.thing.shape)
        best = (self.distance[y, x] + 0.4 * steps).argmin()
        gap = self.distance[y[best], x[best]] + steps[best]
        return (int(self.thing[y[best], x[best]]) if gap <= _REACH else -1), float(gap)

    def beside(self, box: Box) -> tuple[int, float, End]:
        """The nearest thing to a box, how far off it is, and the way into it."""
        window = np.s_[int(box[1]) : int(box[3]) + 1, int(box[0]) : int(box[2]) + 1]
        nearest = self.distance[window].argmin()
        point = np.array([axis[window].flat[nearest] for axis in self.pixel[::-1]], dtype=float)
        way_in = End(point, unit(point - centre(box)))
        return int(self.thing[window].flat[nearest]), self.distance[window].flat[nearest], way_in


def _tip(drawing: Drawing, entry: End, spread: float) -> Point | None:
    """Where a leader line stops: the end of the longest straight run within `spread` degrees."""
    x, y = entry.heading
    angles = math.atan2(y, x) + np.radians(np.arange(-spread, spread, 0.5))
    tips = []
    for heading in np.stack([np.cos(angles), np.sin(angles)], axis=1):
        y, x = _along(entry.point, heading, np.arange(SIDE // 2), drawing.ridges.shape)
        run = int((np.convolve(drawing.ridges[y, x], np.ones(8), "valid") == 0).argmax())
        tips.append((run, float(x[run]), float(y[run])))
    return max(tips)[1:] if max(tips)[0] >= _SHORTEST_RUN else None


def _along(
    point: NDArray[np.float64],
    heading: NDArray[np.float64],
    steps: NDArray[np.int64],
    shape: tuple[int, ...],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows and columns of a ray's pixels, which stop at the border."""
    x, y = (point + steps[:, None] * heading).round().astype(int).T
    return y.clip(0, shape[0] - 1), x.clip(0, shape[1] - 1)


def _past_unnamed(pairs: Sequence[tuple[int, int]], labels: int) -> list[tuple[int, int]]:
    """Pairs of labels, going through each unlabelled picture that has one way in and one out."""
    adjacent = defaultdict(set)
    for a, b in pairs:
        adjacent[a].add(b)
        adjacent[b].add(a)
    edges = []
    for label in range(labels):
        for thing in adjacent[label]:
            previous = label
            while thing >= labels and len(adjacent[thing]) == 2:
                previous, (thing,) = thing, adjacent[thing] - {previous}
            if thing < labels:
                edges.append((label, thing))
    return edges


def _scaled(box: Box, scale: float) -> Box:
    return box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale
