"""A graph that a model read, as the shapes that the page draws."""

import math
import unicodedata
from dataclasses import dataclass

from tqa_lib.qa.explain.layout import place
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
class Drawing:
    """A graph, ready for SVG."""

    title: str
    width: float
    height: float
    words: tuple[Word, ...]
    lines: tuple[tuple[Word, Word], ...]


def draw(graph: GraphEvidence) -> Drawing:
    """Lay a graph out. Its strongest attention, of either kind, gets the largest halo."""
    shown = [_shortened(node.word) for node in graph.nodes]
    widths = [_CHARACTER * _columns(word) + 16 for word in shown]
    centres, (width, height) = place(widths, graph.edges)
    peak = max((max(n.question_attention, n.answer_attention) for n in graph.nodes), default=0)

    def halo(attention: float) -> float:
        return _HALO * math.sqrt(attention / peak) if attention > 0 else 0.0

    words = tuple(
        Word(node, word, x, y, size, halo(node.question_attention), halo(node.answer_attention))
        for node, word, (x, y), size in zip(graph.nodes, shown, centres, widths, strict=True)
    )
    pairs = sorted({(min(edge), max(edge)) for edge in graph.edges if edge[0] != edge[1]})
    return Drawing(graph.title, width, height, words, tuple((words[a], words[b]) for a, b in pairs))


def _shortened(word: str) -> str:
    return word if len(word) <= _LONGEST else f"{word[: _LONGEST - 1]}…"


def _columns(word: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)
