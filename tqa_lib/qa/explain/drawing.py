"""A graph that a model read, as the shapes that the page draws."""

import math
import unicodedata
from dataclasses import dataclass

from tqa_lib.qa.explain.layout import NARROW, WIDE, place
from tqa_lib.qa.prediction import GraphEvidence, Node

_CHARACTER = 7.8  # the width of the page's 13-pixel monospace font
_LONGEST = 24
_HALO = 42.0


@dataclass(frozen=True)
class Word:
    """A node in its place. A halo's area is the word's share of that attention."""

    node: Node
    shown: str
    x: float
    y: float
    width: float
    question_halo: float
    answer_halo: float


@dataclass(frozen=True)
class Layout:
    """A graph on one size of screen, ready for SVG."""

    width: float
    height: float
    words: tuple[Word, ...]
    lines: tuple[tuple[Word, Word], ...]


@dataclass(frozen=True)
class Drawing:
    """Shrinking a graph to a phone's width would make it unreadable, so it is laid out again."""

    graph: GraphEvidence
    layouts: dict[str, Layout]
    """By the class that shows each: "wide" and "narrow", or "any"."""


def draw(graph: GraphEvidence) -> Drawing:
    wide = _lay_out(graph, WIDE)
    if wide.width <= NARROW:
        return Drawing(graph, {"any": wide})
    return Drawing(graph, {"wide": wide, "narrow": _lay_out(graph, NARROW)})


def _lay_out(graph: GraphEvidence, limit: float) -> Layout:
    """A graph's strongest attention, of either kind, gets the largest halo."""
    shown = [_shortened(node.word) for node in graph.nodes]
    widths = [_CHARACTER * _columns(word) + 16 for word in shown]
    centres, (width, height) = place(widths, graph.edges, limit)
    peak = max((max(n.question_attention, n.answer_attention) for n in graph.nodes), default=0)

    def halo(attention: float) -> float:
        return _HALO * math.sqrt(attention / peak) if attention > 0 else 0.0

    words = tuple(
        Word(node, word, x, y, size, halo(node.question_attention), halo(node.answer_attention))
        for node, word, (x, y), size in zip(graph.nodes, shown, centres, widths, strict=True)
    )
    pairs = sorted({(min(edge), max(edge)) for edge in graph.edges if edge[0] != edge[1]})
    return Layout(width, height, words, tuple((words[a], words[b]) for a, b in pairs))


def _shortened(word: str) -> str:
    return word if len(word) <= _LONGEST else f"{word[: _LONGEST - 1]}…"


def _columns(word: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)
