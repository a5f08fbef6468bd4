"""How often F1 and AUC are found to differ between two rows that are equally good."""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tqa_lib import Data, Metric, Outcomes
from tqa_lib.report.results import Results, RowResults, Run
from tqa_lib.report.stats.comparisons import Comparison
from tqa_lib.report.stats.summary import summarise
from tqa_lib.spec.measuring import measure

EXAMPLES, CLUSTERS, POSITIVE = 300, 60, 0.25


def f1(labels: NDArray, scores: NDArray) -> float:
    said = scores > 0.75
    return 2 * np.count_nonzero(said & labels) / (np.count_nonzero(said) + np.count_nonzero(labels))


def auc(labels: NDArray, scores: NDArray) -> float:
    positive, negative = scores[labels], np.sort(scores[~labels])
    return np.searchsorted(negative, positive).sum() / (len(positive) * len(negative))


METRICS = (Metric("f1", function=f1), Metric("auc", function=auc))


def experiment(
    rng: np.random.Generator, luck: float, seeds: tuple[int, ...], gain: float = 0.0
) -> Iterator[tuple[int, Comparison]]:
    """A new test set and new runs of two rows, compared in each metric at each number of seeds.

    A positive example's score is on average 1.5 deviations above a negative one's, and `gain` more
    in the second row. Examples differ in difficulty, each cluster and each example suits one row
    more than the other, and each seed is better or worse throughout, with a deviation of `luck`.
    """
    clusters = rng.integers(CLUSTERS, size=EXAMPLES)
    labels = rng.random(EXAMPLES) < POSITIVE
    difficulty = rng.normal(0, 0.8, EXAMPLES)
    runs = []
    for skill in (1.5, 1.5 + gain):
        suited = rng.normal(0, 0.4, CLUSTERS)[clusters] * labels + rng.normal(0, 0.4, EXAMPLES)
        own = []
        for seed in range(max(seeds)):
            scores = rng.normal(skill, luck) * labels + difficulty + suited
            scores += rng.normal(0, 0.2, EXAMPLES)
            returned = Outcomes(
                labels=labels.tolist(), predictions=scores.tolist(), clusters=clusters
            )
            own.append(Run("", seed, measure(returned, METRICS)))
        runs.append(tuple(own))
    for count in seeds:
        rows = (
            RowResults("a", "a", runs[0][:count]),
            RowResults("b", "b", runs[1][:count], parent="a"),
        )
        results = Results("", "", Data("", "", ""), METRICS[0], rows, metrics=METRICS[1:])
        yield from ((count, comparison) for comparison in summarise(results).comparisons)


def rates(
    tables: int, luck: float, seeds: tuple[int, ...] = (3, 5), gain: float = 0.0
) -> dict[tuple[int, str], float]:
    """The share of tables with p < 0.05, by the number of seeds and the metric."""
    rng = np.random.default_rng(1)
    found = dict.fromkeys(itertools.product(seeds, ("f1", "auc")), 0.0)
    for _ in range(tables):
        for count, each in experiment(rng, luck, seeds, gain):
            significant = each.interval is not None and each.interval.p < 0.05
            found[count, each.column.replace("all", "f1")] += significant / tables
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--gain", type=float, default=0.0, help="a true effect, to measure power")
    parser.add_argument("--luck", type=float, nargs="+", default=[0, 0.15, 0.5])
    args = parser.parse_args()
    for luck in args.luck:
        found = rates(args.tables, luck, gain=args.gain)
        cells = (f"{metric} at {seeds} seeds {rate:.1%}" for (seeds, metric), rate in found.items())
        print(f"seed deviation {luck}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
