"""How a model plugs into the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from tqa_lib.spec.data import Data
from tqa_lib.spec.outcomes import ACCURACY, Metric, Outcomes
from tqa_lib.spec.trial import Trial


@dataclass(frozen=True)
class Stage:
    """A step before training, such as pre-training, computed once for all trials that share it.

    `config` holds only the settings that the step depends on: trials share the stage when these,
    the seed, the data and the stages it `needs` are equal. `train` leaves its result in
    `trial.output`, and may return figures to log. `inputs` are files or folders that the result
    depends on and whose reading cannot be observed, such as those that C code opens.
    """

    name: str
    config: Any
    train: Callable[[Any, Trial], dict[str, float] | None]
    _: KW_ONLY
    prepare: Callable[[Any, Data], Path] | None = None
    needs: Sequence[Stage] = ()
    inputs: Sequence[str | Path] = ()


@dataclass(frozen=True)
class Trained:
    """A finished trial: the folders that it and its stages wrote, and how to use them now."""

    output: Path
    stages: Mapping[str, Path] = field(default_factory=dict)
    device: str = "cpu"
    explain: bool = False
    """Whether predictions should carry their evidence."""


@dataclass(frozen=True)
class Model:
    """Anything that can be trained from a config and scored example by example.

    Args:
        name: Names the model in runs and in `--models`.
        config: The default config, an instance of a frozen dataclass.
        train: Trains with the trial's seed, and scores the examples of the trial's split.
        metric: What the scores measure.
        prepare: Runs where the sweep was started, before any trial, and returns a file or folder
            that reaches each machine once, as `trial.data`. It is called for every distinct
            config that has work to do, so it should cache.
        stages: The stages that a config needs.
        caveat: A remark that tables print beside a row with this config, or "".
        predict: From a config, a finished trial and new examples to their predictions, in order.
            It serves `tqa evaluate`, `tqa answer` and `tqa explain`.
        inputs: Files or folders that results depend on and whose reading cannot be observed, such
            as those that C code opens.
    """

    name: str
    config: Any
    train: Callable[[Any, Trial], Outcomes]
    _: KW_ONLY
    metric: Metric = ACCURACY
    prepare: Callable[[Any, Data], Path] | None = None
    stages: Callable[[Any], Sequence[Stage]] = lambda config: ()
    caveat: Callable[[Any], str] = lambda config: ""
    predict: Callable[[Any, Trained, Any], Iterable[Any]] | None = None
    inputs: Sequence[str | Path] = ()
