"""What is drawn in a diagram besides its text: pictures, and the strokes that run between them.

Lengths are in pixels of the image scaled to `SIDE`. Points are (x, y) and arrays are [y, x].
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tqa_lib.qa.diagrams.graph import Box
from tqa_lib.qa.diagrams.strokes import Mask, Stroke, block_arrow, disc, line_strokes

SIDE = 900
_CONTRAST = 14  # the smallest step in a colour channel that is an outline, not JPEG noise
_THICK = 17  # what is narrower than this is a line
_SMALLEST_PICTURE = 900  # in area; arrowheads are smaller

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Drawing:
    """The things in an image, and the strokes between them."""

    things: NDArray[np.int32]
    """For each pixel, the label (from 0) or picture (after the labels) that covers it, or -1."""
    strokes: list[Stroke]
    ridges: Mask
    """Thin lines of any kind, also where they run over a picture."""


def read_drawing(pixels: NDArray[np.uint8], boxes: Sequence[Box]) -> Drawing:
    """Take an RGB image apart, given the boxes of its labels."""
    smooth = cv2.GaussianBlur(pixels, (3, 3), 0)
    outlines = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, disc(3)).max(axis=2) > _CONTRAST
    windows = [np.s_[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1] for x0, y0, x1, y1 in boxes]
    outlines &= ~_lettering(outlines, windows)
    ink, windows = _ink(pixels, outlines, windows)

    things = np.full(ink.shape, -1, np.int32)
    for label, window in enumerate(windows):
        things[window] = label
    pictures, strokes = _pictures_and_strokes(ink & (things < 0))

    # Pieces that nearly touch, such as a clutch of eggs, are one picture.
    number = len(boxes)
    for _, window, shape in _pieces(_morph(pictures, cv2.MORPH_CLOSE, _THICK) & (things < 0)):
        if shape.sum() >= _SMALLEST_PICTURE / 2:
            things[window][shape] = number
            number += 1
    return Drawing(things, strokes, _ridges(pixels))


def _lettering(outlines: Mask, windows: Sequence[Window]) -> Mask:
    """The outlines that lie mostly in a label's box. One that only crosses a box is kept whole."""
    boxed = np.zeros_like(outlines)
    for window in windows:
        boxed[window] = True
    pieces, count = ndimage.label(outlines)
    inside = np.bincount(pieces[boxed], minlength=count + 1)
    return (inside > 0.6 * np.bincount(pieces.ravel()))[pieces]


def _ink(
    pixels: NDArray[np.uint8], outlines: Mask, windows: Sequence[Window]
) -> tuple[Mask, list[Window]]:
    """All that is not paper, and each label's window, grown to the frame around it if it has one.

    Paper is whatever a label is written on, so it may have any colour or a gradient.
    """
    regions, count = ndimage.label(~outlines)
    areas, extents = np.bincount(regions.ravel()), ndimage.find_objects(regions)
    beneath = [np.bincount(regions[w].ravel(), minlength=count + 2)[1:].argmax() for w in windows]
    paper, grown = np.zeros(count + 1, bool), list(windows)
    for label, region in enumerate(beneath if count else ()):
        largest_frame = max(8 * regions[windows[label]].size, 0.05 * regions.size)
        if beneath.count(region) == 1 and areas[region + 1] < largest_frame:
            rows, columns = (
                slice(max(min(own.start, frame.start) - 7, 0), max(own.stop, frame.stop) + 7)
                for own, frame in zip(windows[label], extents[region], strict=True)
            )
            grown[label] = rows, columns
        else:
            paper[region + 1] = True

    # Lines cut off pieces of the paper. Unlike the inside of an outline drawing, these are large,
    # at the border, or the triangle between three lines that cross.
    sums = [np.bincount(regions.ravel(), pixels[..., channel].ravel()) for channel in range(3)]
    colours = np.stack(sums, axis=1) / np.maximum(areas, 1)[:, None]
    open_ = areas > 0.12 * regions.size
    open_[np.r_[regions[0], regions[-1], regions[:, 0], regions[:, -1]]] = True
    for region in np.flatnonzero(areas[1:] > _SMALLEST_PICTURE / 10) + 1:
        open_[region] |= _is_triangle(regions[extents[region - 1]] == region)
    open_[0] = False
    paper[np.argmax(areas * open_)] |= not paper.any()
    for colour in colours[paper]:
        paper |= open_ & (np.abs(colours - colour).max(axis=1) < _CONTRAST)
    return ~paper[regions], grown


def _pictures_and_strokes(ink: Mask) -> tuple[Mask, list[Stroke]]:
    """Thick ink is a picture unless it is shaped like an arrow. So is a tangle of thin ink."""
    strokes = []
    for corner, window, shape in _pieces(ink):
        if _is_page_border(shape, ink):
            ink[window] &= ~shape
        elif arrow := block_arrow(shape, corner):
            strokes.append(arrow)
            ink[window] &= ~shape

    pictures = np.zeros_like(ink)
    for _, window, shape in _pieces(_morph(ink, cv2.MORPH_OPEN, _THICK)):
        if shape.sum() >= _SMALLEST_PICTURE:
            pictures[window] |= shape
    pictures = _morph(pictures, cv2.MORPH_DILATE, 5) & ink
    for corner, window, shape in _pieces(ink & ~pictures):
        found = line_strokes(shape, corner)
        strokes += found
        if not found:
            pictures[window] |= shape
    return pictures, strokes


def _is_page_border(shape: Mask, page: Mask) -> bool:
    inner = shape[_THICK:-_THICK, _THICK:-_THICK]
    return bool(shape.size > 0.8 * page.size and inner.sum() < 0.2 * shape.sum())


def _is_triangle(shape: Mask) -> bool:
    area, _ = cv2.minEnclosingTriangle(cv2.convexHull(cv2.findNonZero(shape.astype(np.uint8))))
    return bool(shape.sum() > 0.85 * area)


def _ridges(pixels: NDArray[np.uint8]) -> Mask:
    darker = cv2.morphologyEx(pixels, cv2.MORPH_BLACKHAT, disc(9)).max(axis=2)
    return _morph(darker > 2 * _CONTRAST, cv2.MORPH_DILATE, 3)


def _morph(mask: Mask, operation: int, size: int) -> Mask:
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc(size)).astype(bool)


def _pieces(mask: Mask) -> Iterator[tuple[NDArray[np.int64], Window, Mask]]:
    """Each connected piece: its top left corner, its window, and its shape in that window."""
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    for number, (rows, columns) in enumerate(ndimage.find_objects(pieces), 1):
        corner = np.array([columns.start, rows.start])
        yield corner, (rows, columns), pieces[rows, columns] == number
