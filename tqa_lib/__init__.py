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

# Imported on first use, so that a model still loads where there is only torch, PyG and NumPy.
_LAZY = {"cached": "tqa_lib.cache", "main": "tqa_lib.cli.script"}

__all__ = [
    "Baseline",
    "Column",
    "Data",
    "InputError",
    "Metric",
    "Model",
    "Outcomes",
    "Paper",
    "Precision",
    "Row",
    "Search",
    "Space",
    "Stage",
    "Study",
    "Suggest",
    "Trial",
    "cached",
    "grid",
    "leave_one_out",
    "main",
    "setting",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
