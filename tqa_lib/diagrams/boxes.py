"""Graphs from text boxes alone: which labels belong together, judged by where they are."""

import math
from collections.abc import Sequence

from tqa_lib.datasets.lessons import TextBox
from tqa_lib.diagrams.graph import DiagramGraph


def box_graph(labels: Sequence[TextBox]) -> DiagramGraph:
    """Join each label to its two nearest. A label without a box stays unjoined."""
    centres = {
        index: ((label.box[0] + label.box[2]) / 2, (label.box[1] + label.box[3]) / 2)
        for index, label in enumerate(labels)
        if label.box
    }
    edges = {
        (min(i, j), max(i, j))
        for i in centres
        for _, j in sorted((math.dist(centres[i], centres[j]), j) for j in centres if j != i)[:2]
    }
    return DiagramGraph(tuple(labels), tuple(sorted(edges)), len(labels))
