"""Small results whose figures can be worked out by hand."""

import numpy as np

from tqa_lib import Column, Data, Metric, Outcomes, Paper
from tqa_lib.report.results import Across, BaselineResults, Results, RowResults, Run
from tqa_lib.spec.outcomes import ACCURACY

DATA = Data("Quiz", "f00d", "val")


def row(key, *seeds, label=None, run=None, ids=None, groups=None, clusters=None, **fields):
    """A row with one run for each list of scores."""
    runs = tuple(
        Run(
            f"{key}-{seed}",
            seed,
            Outcomes(scores, ids=ids, groups=groups, clusters=clusters),
            **{"run_id": f"run-{key}-{seed}"} | (run or {}),
        )
        for seed, scores in enumerate(seeds)
    )
    return RowResults(key, label or key, runs, **fields)


def scored(key, values, further=None, config=None, **fields):
    """A row with a single score for each seed. `further` has each other metric's value for each."""
    runs = tuple(
        Run(
            f"{key}-{seed}",
            seed,
            Outcomes([value], metrics={name: own[seed] for name, own in (further or {}).items()}),
            config=config or {},
        )
        for seed, value in enumerate(values)
    )
    return RowResults(key, key, runs, **fields)


def study(*rows, name="demo", title="Demo", data=DATA, metric=ACCURACY, **fields):
    return Results(name, title, data, metric, rows, **fields)


def datasets():
    """Three rows on two data sets, whose examples have the same ids, with accuracy and a loss."""

    def part(value, counts):
        rows = []
        for key, own, loss in zip(("gcn", "cheb", "mlp"), counts, (0.5, 0.4, 1.3), strict=True):
            history = (
                {"epoch": 1, "score": 0.3, "val_loss": 2 * loss},
                {"epoch": 2, "score": own / 200, "val_loss": loss},
            )
            runs = tuple(
                Run(
                    f"{value}-{key}-{seed}",
                    seed,
                    Outcomes(
                        right(own + 2 * seed),
                        ids=range(1, 201),
                        metrics={"loss": loss + seed / 100},
                    ),
                    config={"dataset": value, "layer": key},
                    history=history,
                )
                for seed in range(3)
            )
            published = {"gcn": (81.5, 70.3), "mlp": (55.1, 46.5)}.get(key, ())
            figures = dict(zip(("cora/accuracy", "citeseer/accuracy"), published, strict=False))
            rows.append(
                RowResults(
                    key, key, runs, parent=None if key == "gcn" else "gcn", published=figures
                )
            )
        return study(
            *rows, metrics=(Metric("loss", lower_is_better=True),), overrides={"dataset": value}
        )

    return Across(
        "dataset",
        {"cora": part("cora", (160, 159, 110)), "citeseer": part("citeseer", (120, 140, 90))},
    )


def right(count, of=200):
    """The first `count` examples right and the others wrong."""
    return np.arange(of) < count


def ablation(extent="subset", **fields):
    """Three rows of three seeds, which average 60, 40 and 59.5 over all 200 examples.

    Groups alternate, and each of the 50 clusters is spread evenly over the positions.
    """
    names = {
        "ids": [f"q{number}" for number in range(200)],
        "groups": ["tf", "mc"] * 100,
        "clusters": [f"lesson{number // 2 % 50}" for number in range(200)],
    }
    history = ({"epoch": 1, "score": 0.3, "loss": 1.0}, {"epoch": 2, "score": 0.5, "loss": 0.7})
    run = {"history": history, "code": "c0de", "seconds": 90.0, "config": {"train.lr": 0.001}}
    columns = (Column("tf", "T/F", ("tf",)), Column("mc", "MC", ("mc",)), Column("all", "All"))

    def trained(key, label, counts, parent, published):
        scores = map(right, counts)
        return row(key, *scores, label=label, parent=parent, published=published, run=run, **names)

    return study(
        trained("full", "Full model", (118, 120, 122), None, {"all": 70.0, "mc": 50.0}),
        trained("no_flag", "w/o flag", (78, 80, 82), "full", {"all": 63.0, "mc": 45.0}),
        trained("no_gcn", "w/o GCN", (116, 119, 122), "full", {"all": 69.5}),
        data=Data(f"Quiz {extent}", "f00d", "val", None, "Quiz", extent, columns),
        baselines=(BaselineResults("chance", "Chance", Outcomes([0.5, 0.25] * 100, **names)),),
        paper=Paper("The Paper (2019)", "Quiz", "val", {"Older method": {"all": 35.25}}),
        **fields,
    )
