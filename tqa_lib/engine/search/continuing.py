"""Which stored study a search continues: one whose trials would give the same scores today."""

from collections.abc import Iterator
from contextlib import suppress

import optuna
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from tqa_lib.base.errors import InputError
from tqa_lib.base.plurals import plural
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.planner import Planner, measuring
from tqa_lib.engine.plan.reuse import Reuse, identities
from tqa_lib.engine.search.journal import Journal, Setting, counted
from tqa_lib.engine.search.spaces import sample
from tqa_lib.engine.store.workspace import file_name
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.hashing import digest

_SCORED = TrialState.COMPLETE, TrialState.PRUNED


def choose_journal(setting: Setting, planner: Planner, reuse: Reuse) -> tuple[Journal, list[str]]:
    """The journal to write to, and what to say of an earlier one."""
    home = planner.workspace.store / "searches" / file_name(setting.search.name)
    for identity in identities(_key(setting, planner)):
        journal = Journal(home / identity, setting)
        if not (study := journal.stored()):
            break
        if not changes(study, setting, planner, reuse):
            return journal, []
    for file in sorted(home.glob("*/optuna.log"), key=lambda each: -each.stat().st_mtime):
        older = Journal(file.parent, setting)
        if (study := older.stored()) and _is_same_search(study, setting, planner, reuse):
            older.outdated = in_brief(changes(study, setting, planner, reuse))
            trials = f"{plural(counted(study), 'trial')}: {older.outdated or 'its space changed'}"
            if reuse.keep_older:
                return older, [f"Keeping {trials}"]
            return journal, [f"The search starts over, without its {trials}"]
    return journal, []


def changes(study: optuna.Study, setting: Setting, planner: Planner, reuse: Reuse) -> list[str]:
    """What has changed for any of the trials that have a score."""
    found = []
    for trial, job in _jobs(study, setting, planner):
        record = planner.workspace.folder(trial.user_attrs.get("identity", "-")).record()
        found += reuse.changes(job, record) if record else []
    return list(dict.fromkeys(found))


def _key(setting: Setting, planner: Planner) -> str:
    """All that is known beforehand to decide which configs are drawn and what they score."""
    parts = []
    for space in setting.spaces:
        model = space.model
        start = setting.overrides.finish(setting.overrides.start(model), model.config)
        settings, _ = planner.settings(start, setting.data)
        roots = model.train, model.prepare, model.stages, space.choose, *measuring(model)
        parts += [model.name, settings.digest, planner.script.code(*roots, config=settings).digest]
    metric = setting.spaces[0].model.metric.name  # it picks the score from a dict
    fixed, data = sorted(setting.overrides.fixed), setting.data.fingerprint
    return digest([parts, fixed, data, planner.precision, setting.direction, metric])


def _is_same_search(study: optuna.Study, setting: Setting, planner: Planner, reuse: Reuse) -> bool:
    """Whether each trial's parameters, drawn from today's spaces, give the settings that it ran."""
    if study.direction.name.lower() != setting.direction:
        return False
    with suppress(InputError, KeyError, ValueError):
        jobs = list(_jobs(study, setting, planner))
        complete = [(t, job) for t, job in jobs if t.state == TrialState.COMPLETE]
        same = all(reuse.is_older(job, trial.user_attrs["identity"]) for trial, job in complete)
        return same and bool(complete)
    return False


def _jobs(
    study: optuna.Study, setting: Setting, planner: Planner
) -> Iterator[tuple[FrozenTrial, Job]]:
    for trial in study.get_trials(False, _SCORED):
        again = FixedTrial(trial.params)
        point = sample(again, setting.spaces, setting.overrides)  # type: ignore[arg-type]
        if again.distributions != trial.distributions:
            raise InputError("the search's space is not the one that its trials were drawn from")
        yield trial, setting.job(f"trial {trial.number} {point.model.name}", point, planner)
