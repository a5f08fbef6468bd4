"""Stopping the trials that fall behind."""

from types import SimpleNamespace
from typing import Any

import optuna

from tqa_lib.engine.search.journal import SCORED


def asha(study: optuna.Study, grace: int) -> Any:
    """ASHA, shown the earlier trials' curves so that a continued search is as strict."""
    from ray.tune.schedulers import ASHAScheduler

    scheduler: Any = ASHAScheduler(
        time_attr="epoch",
        metric="score",
        mode="min" if study.direction.name == "MINIMIZE" else "max",
        grace_period=grace,
        reduction_factor=2,
        max_t=1_000_000,  # each trial ends itself
    )
    for trial in study.get_trials(False, SCORED):
        earlier = SimpleNamespace(trial_id=f"earlier-{trial.number}")
        scheduler.on_trial_add(None, earlier)
        for epoch, score in sorted(trial.intermediate_values.items()):
            scheduler.on_trial_result(None, earlier, {"epoch": epoch, "score": score})
    return scheduler
