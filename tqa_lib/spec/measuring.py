"""From what `train` returned to the outcomes that are stored, in the trial's own process.

A metric's function is at hand only there. So it is computed there on resamples of the examples
too, and tables are later made from those figures alone.
"""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqa_lib.spec.outcomes import ACCURACY, Metric, Outcomes

RESAMPLES = 200
"""Stored runs are paired resample by resample, so this and the way of drawing must stay."""


def measure(returned: Any, metrics: Sequence[Metric]) -> Outcomes:
    """Outcomes that hold a model's metrics, from outcomes, a number or a dict of numbers.

    A dict is kept whole, so that another of its keys can become the first metric without training.

    >>> worst = Metric("worst", function=lambda labels, said: abs(labels - said).max())
    >>> measure(Outcomes(labels=[1, 5], predictions=[2, 9]), [worst]).mean()
    4.0
    >>> outcomes = measure({"steps": 90, "bleu": 27.5}, [Metric("bleu")])
    >>> outcomes.mean(), outcomes.metrics
    (27.5, {'steps': 90.0, 'bleu': 27.5})
    """
    first = metrics[0]
    if isinstance(returned, Mapping):
        numbers = {str(name): each for name, v in returned.items() for each in _number(v)}
        if left_out := [name for name in map(str, returned) if name not in numbers]:
            warnings.warn(f"not kept, since they are not numbers: {left_out}", stacklevel=1)
        return single_score(numbers, first.name)
    if isinstance(returned, Outcomes):
        return _with_functions(returned, metrics)
    if not (number := _number(returned)):
        kind = type(returned).__name__
        raise TypeError(f"it must return Outcomes, a number or a dict of numbers, not {kind}")
    return Outcomes(single_score({first.name: number[0]}, first.name).scores)


def single_score(numbers: Mapping[str, float], metric: str) -> Outcomes:
    """The outcomes of a trial that gave these numbers, with one of them as its score."""
    if metric not in numbers:
        given = ", ".join(map(repr, numbers)) or "no number"
        raise ValueError(f"train gave no {metric!r}, the model's metric. It gave {given}")
    if not math.isfinite(numbers[metric]):
        raise ValueError(f"train gave {numbers[metric]} for {metric!r}")
    return Outcomes([numbers[metric]], metrics=numbers)


def inferred(metrics: Sequence[Metric], returned: Any) -> Sequence[Metric]:
    """A model's metrics. If it names none and its dict has no accuracy, the dict's first key."""
    given = returned if isinstance(returned, Mapping) else {}
    names = [str(name) for name, value in given.items() if _number(value)]
    if list(metrics) == [ACCURACY] and names and ACCURACY.name not in names:
        return [Metric(names[0])]
    return metrics


def computed(metrics: Sequence[Metric]) -> tuple[Any, ...]:
    """What of a model's metrics decides the outcomes that are stored. Often that is nothing."""
    return tuple(
        (metric.name, metric.function)
        for metric in metrics
        if metric.function or metrics[0].function
    )


def _number(value: Any) -> list[float]:
    """The value of a number, or of an array or tensor that holds one. Else nothing."""
    if isinstance(value, str) or not hasattr(value, "__float__"):
        return []
    if math.prod(getattr(value, "shape", ())) != 1:
        return []
    return [float(value.item() if hasattr(value, "item") else value)]


def _with_functions(given: Outcomes, metrics: Sequence[Metric]) -> Outcomes:
    first, has_scores = metrics[0], not np.isnan(given.scores).any()
    if not has_scores and not first.function:
        raise ValueError(f"train gave no scores, and the metric {first.name!r} has no function")
    functions = {metric.name: metric.function for metric in metrics if metric.function}
    if not functions:
        return given
    if given.labels is None or given.predictions is None:
        raise ValueError(
            f"the metric {next(iter(functions))!r} is a function of labels and predictions, so"
            " train must return Outcomes(labels=..., predictions=...)"
        )
    labels, predictions = _array(given.labels), _array(given.predictions)
    # Each metric as a function of the examples' positions.
    on_examples: dict[str, Callable[[NDArray], Any]] = {
        name: functools.partial(_on_chosen, function, labels, predictions)
        for name, function in functions.items()
    }
    plain = [m.name for m in metrics if not m.function and m.name not in given.metrics]
    if first.function and has_scores and plain:
        on_examples[plain[0]] = lambda chosen: given.scores[chosen].mean()
    outcomes = copy.copy(given)
    values, outcomes.resampled = _resample(on_examples, given.clusters)
    outcomes.metrics = given.metrics | values
    if first.function:
        outcomes.scores = np.full(len(given), values[first.name])
    return outcomes


def _on_chosen(
    function: Callable[..., Any], labels: NDArray, predictions: NDArray, chosen: NDArray
) -> Any:
    return function(labels[chosen], predictions[chosen])


def _resample(
    functions: Mapping[str, Callable[[NDArray], Any]], clusters: NDArray
) -> tuple[dict[str, float], dict[str, NDArray]]:
    """Each metric's value on all examples, and how far each resample moves it."""
    values = {name: float(each(np.arange(len(clusters)))) for name, each in functions.items()}
    for name, value in values.items():
        if not math.isfinite(value):
            raise ValueError(f"the function of the metric {name!r} gave {value}")
    shifts = {name: np.full(RESAMPLES, np.nan) for name in functions}
    with warnings.catch_warnings(action="ignore"):
        for at, chosen in enumerate(_resamples(clusters)):
            for name, function in functions.items():
                with suppress(ValueError, ArithmeticError):  # such as an AUC with one class left
                    # Five digits are far finer than the resampling's noise, and keep exports small.
                    shifts[name][at] = float(f"{float(function(chosen)) - values[name]:.5g}")
    return values, shifts


def _resamples(clusters: NDArray) -> Iterator[NDArray]:
    """Whole clusters, drawn with replacement by name, so that the examples' order is no matter."""
    names, cluster_of = np.unique(clusters, return_inverse=True)
    random = np.random.RandomState(0)  # NumPy promises never to change this one's numbers
    for _ in range(RESAMPLES):
        drawn = random.randint(len(names), size=len(names), dtype=np.int32)
        times = np.bincount(drawn, minlength=len(names))
        yield np.repeat(np.arange(len(clusters)), times[cluster_of])


def _array(values: Sequence[Any]) -> NDArray:
    try:
        return np.asarray(values)
    except ValueError:  # of unequal lengths, such as each sentence's tags
        return np.fromiter(values, dtype=object)
