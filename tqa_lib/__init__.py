"""Ablation tables and hyperparameter searches on Ray Tune, Optuna and MLflow.

The names below, with the three models (`tqa_lib.fgcn.FGCN`, `tqa_lib.gennet.GENNET` and
`tqa_lib.reader.READER`), are the public interface. Everything else may change between releases.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tqa_lib.errors import InputError
from tqa_lib.spec.data import Column, Data
from tqa_lib.spec.model import Model, Stage
from tqa_lib.spec.outcomes import Metric, Outcomes
from tqa_lib.spec.search import Search, Space, Suggest
from tqa_lib.spec.settings import Precision, setting
from tqa_lib.spec.study import Baseline, Paper, Row, Study, grid, leave_one_out
from tqa_lib.spec.trial import Trial

if TYPE_CHECKING:
    from tqa_lib.cache import cached
    from tqa_lib.cli.script import main
    from tqa_lib.datasets.baselines import CHANCE, LONGEST_OPTION, TFIDF
    from tqa_lib.datasets.catalog import open_race, open_tqa
    from tqa_lib.datasets.lessons import Lesson, Question
    from tqa_lib.datasets.scoring import score
    from tqa_lib.datasets.tasks import load_task
    from tqa_lib.diagrams.graph import DiagramConfig
    from tqa_lib.diagrams.sources import diagram_graphs
    from tqa_lib.loading import load_results, load_search
    from tqa_lib.progress import track
    from tqa_lib.report.curves import learning_curves
    from tqa_lib.report.forest import forest_plot
    from tqa_lib.report.searches import search_plot
    from tqa_lib.spec.prediction import GraphEvidence, Node, Prediction, TextEvidence, Trained
    from tqa_lib.text.retrieval import tfidf_scores
    from tqa_lib.training.config import TrainConfig
    from tqa_lib.training.loop import fit

# Imported on first use, so that a model still loads where there is only torch, PyG and NumPy.
_LAZY = {
    "cached": "tqa_lib.cache",
    "track": "tqa_lib.progress",
    "main": "tqa_lib.cli.script",
    "CHANCE": "tqa_lib.datasets.baselines",
    "LONGEST_OPTION": "tqa_lib.datasets.baselines",
    "TFIDF": "tqa_lib.datasets.baselines",
    "open_race": "tqa_lib.datasets.catalog",
    "open_tqa": "tqa_lib.datasets.catalog",
    "Lesson": "tqa_lib.datasets.lessons",
    "Question": "tqa_lib.datasets.lessons",
    "score": "tqa_lib.datasets.scoring",
    "load_task": "tqa_lib.datasets.tasks",
    "DiagramConfig": "tqa_lib.diagrams.graph",
    "diagram_graphs": "tqa_lib.diagrams.sources",
    "load_results": "tqa_lib.loading",
    "load_search": "tqa_lib.loading",
    "learning_curves": "tqa_lib.report.curves",
    "forest_plot": "tqa_lib.report.forest",
    "search_plot": "tqa_lib.report.searches",
    "GraphEvidence": "tqa_lib.spec.prediction",
    "Node": "tqa_lib.spec.prediction",
    "Prediction": "tqa_lib.spec.prediction",
    "TextEvidence": "tqa_lib.spec.prediction",
    "Trained": "tqa_lib.spec.prediction",
    "tfidf_scores": "tqa_lib.text.retrieval",
    "TrainConfig": "tqa_lib.training.config",
    "fit": "tqa_lib.training.loop",
}

# A name here is promised to every later release.
__all__ = [  # noqa: RUF022 (in order of need)
    # A model
    "Model", "Stage", "Trial", "Outcomes", "Metric", "Precision", "setting", "InputError",
    "cached", "track",
    # A table or a search
    "Study", "Row", "leave_one_out", "grid", "Paper", "Baseline", "Data", "Column",
    "Search", "Space", "Suggest", "main",
    # Results in a notebook
    "load_results", "load_search", "forest_plot", "learning_curves", "search_plot",
    # The epoch loop, for a model in torch
    "fit", "TrainConfig",
    # Questions about lessons
    "open_tqa", "open_race", "load_task", "Lesson", "Question", "score",
    "tfidf_scores", "diagram_graphs", "DiagramConfig", "CHANCE", "TFIDF", "LONGEST_OPTION",
    # Answering and explaining with a trained model
    "Trained", "Prediction", "TextEvidence", "GraphEvidence", "Node",
]  # fmt: skip


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
