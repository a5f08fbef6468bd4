"""How well edges guessed from text boxes match the relations that AI2D's annotators marked.

    python benchmarks/diagram_edges.py PATH/ai2d/annotations

The rule was chosen on the even-numbered diagrams, so the odd-numbered ones are those to report.
"""

import argparse
import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.ai2d import read_parse
from tqa_lib.qa.diagrams.boxes import box_graph, centre
from tqa_lib.qa.diagrams.graph import DiagramGraph, Edge, undirected

Rule = Callable[[Sequence[TextBox]], Sequence[Edge]]


def every_pair(labels: Sequence[TextBox]) -> Sequence[Edge]:
    return list(itertools.combinations(range(len(labels)), 2))


def nearest(labels: Sequence[TextBox], k: int) -> Sequence[Edge]:
    at = {index: centre(label.box) for index, label in enumerate(labels) if label.box}
    return undirected(
        (i, j)
        for i in at
        for _, j in sorted((math.dist(at[i], at[j]), j) for j in at if j != i)[:k]
    )


OURS = "text-box rule"
RULES: dict[str, Rule] = {
    "every pair": every_pair,
    "nearest neighbour": partial(nearest, k=1),
    "2 nearest": partial(nearest, k=2),
    "3 nearest": partial(nearest, k=3),
    OURS: lambda labels: box_graph(labels).edges,
}


def counts(rule: Rule, graphs: Sequence[DiagramGraph]) -> NDArray[np.int64]:
    """For each graph, the numbers of right, guessed and true edges."""
    pairs = ((set(rule(graph.labels)), set(graph.edges)) for graph in graphs)
    return np.array([(len(guess & truth), len(guess), len(truth)) for guess, truth in pairs])


def scores(counted: NDArray[np.int64]) -> NDArray[np.float64]:
    """Precision, recall and F1 in percent, pooled over the graphs: the last axis but one."""
    right, guessed, true = np.moveaxis(counted.sum(axis=-2), -1, 0)
    return 100 * np.array([right / guessed, right / true, 2 * right / (guessed + true)])


def table(graphs: Sequence[DiagramGraph]) -> str:
    counted = {name: counts(rule, graphs) for name, rule in RULES.items()}
    resampled = np.random.default_rng(0).integers(len(graphs), size=(2000, len(graphs)))
    rows = []
    for name, own in counted.items():
        lead = scores(counted[OURS][resampled])[2] - scores(own[resampled])[2]
        interval = "{:+.1f} to {:+.1f}".format(*np.percentile(lead, [2.5, 97.5]))
        rows.append([name, *scores(own), "" if name == OURS else interval])
    headers = ["edges", "precision", "recall", "F1", "the rule's lead in F1 (95%)"]
    return tabulate(rows, headers, "github", floatfmt=".1f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("annotations", type=Path, help="AI2D's folder of N.png.json files")
    paths = sorted(parser.parse_args().annotations.glob("[0-9]*.png.json"))
    for half, parity in (("Tuning half (even numbers)", 0), ("Reported half (odd numbers)", 1)):
        graphs = [read_parse(path) for path in paths if int(path.name[:-9]) % 2 == parity]
        if not graphs:
            parser.error("the folder needs N.png.json files with both even and odd numbers")
        edges = sum(len(graph.edges) for graph in graphs)
        print(f"{half}: {len(graphs)} AI2D diagrams, {edges:,} true edges\n\n{table(graphs)}\n")


if __name__ == "__main__":
    main()
