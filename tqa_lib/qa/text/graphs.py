"""Graphs of words: a paragraph's by Process 1 of the f-GCN paper, and a diagram's."""

import itertools
import math
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

Edge = tuple[int, int]


class Parse(NamedTuple):
    """A paragraph's dependency trees. The root of a sentence is its own head."""

    words: Sequence[str]
    heads: Sequence[int]
    relations: Sequence[str]


class WordGraph(NamedTuple):
    """Words in reading order, and undirected edges between their places."""

    words: tuple[str, ...] = ()
    edges: tuple[Edge, ...] = ()


def context_graph(
    parse: Parse, anchors: Set[str], *, depth: int, cap: int, relation_nodes: bool = False
) -> WordGraph:
    """Process 1: the edges within `depth` steps of an anchor word, and the words that they join.

    With `relation_nodes`, each edge runs through a node that names its relation, as in Figure 6.
    """
    units = [(word, head) for word, head in enumerate(parse.heads) if word != head]
    steps = _steps(units, [i for i, word in enumerate(parse.words) if word in anchors], depth)
    kept = [unit for unit in units if min(steps.get(node, depth) for node in unit) < depth]
    # Word i is node 2i, which leaves 2i + 1 for the relation to its head.
    nodes = {2 * i: (parse.words[i], float(steps[i])) for unit in kept for i in unit}
    edges = []
    for word, head in kept:
        if relation_nodes:
            distance = min(steps[word], steps[head]) + 0.5
            nodes[2 * word + 1] = (f"<{parse.relations[word]}>", distance)
            edges += [(2 * word, 2 * word + 1), (2 * word + 1, 2 * head)]
        else:
            edges.append((2 * word, 2 * head))
    return _nearest(nodes, edges, cap)


def label_graph(
    labels: Sequence[Sequence[str]],
    relations: Iterable[Edge],
    anchors: Set[str],
    *,
    cap: int,
    sentence: Sequence[str] = (),
) -> WordGraph:
    """A diagram's graph. Each label is a chain of words, and related labels join at their last.

    The `sentence` is one more chain, and the last to be dropped for the cap.
    """
    phrases = [sentence, *labels]
    words = [word for phrase in phrases for word in phrase]
    ends = list(itertools.accumulate(map(len, phrases)))
    edges = [(i - 1, i) for i in sorted(set(range(1, len(words))) - set(ends))]
    edges += [(ends[a + 1] - 1, ends[b + 1] - 1) for a, b in relations if labels[a] and labels[b]]
    sources = [i for i, word in enumerate(words) if i < len(sentence) or word in anchors]
    steps = _steps(edges, sources, cap)
    return _nearest({i: (word, steps.get(i, math.inf)) for i, word in enumerate(words)}, edges, cap)


def _steps(edges: Sequence[Edge], sources: Iterable[int], limit: int) -> dict[int, int]:
    """The distance to the nearest source, for the nodes within `limit` of one."""
    steps = dict.fromkeys(sources, 0)
    for step in range(1, limit + 1):
        reached = [a if b in steps else b for a, b in edges if (a in steps) != (b in steps)]
        if not reached:
            break
        steps.update(dict.fromkeys(reached, step))
    return steps


def _nearest(nodes: dict[int, tuple[str, float]], edges: Sequence[Edge], cap: int) -> WordGraph:
    """The graph on the `cap` nodes at the least distance; of equals, the earlier stay."""
    kept = sorted(nodes)
    if len(kept) > cap:
        kept = sorted(sorted(kept, key=lambda node: nodes[node][1])[:cap])
    places = {node: place for place, node in enumerate(kept)}
    return WordGraph(
        tuple(nodes[node][0] for node in kept),
        tuple((places[a], places[b]) for a, b in edges if a in places and b in places),
    )
