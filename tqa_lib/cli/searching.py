"""What a search script does with its flags, and what it prints."""

import dataclasses
import json
import shlex
from collections import Counter

import optuna
from optuna.samplers import RandomSampler

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.cli.sweeping import Answer, Session
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.search.continuing import choose_journal
from tqa_lib.engine.search.journal import Journal, Setting, counted
from tqa_lib.engine.search.results import SearchResults
from tqa_lib.engine.search.run import Found, run_search
from tqa_lib.engine.search.spaces import fitting_spaces, named_spaces, sample
from tqa_lib.report.formats.render import render
from tqa_lib.spec.data import HELD_OUT
from tqa_lib.spec.search import Search


def search(declared: Search, session: Session) -> Answer:
    args = session.args
    if args.rows:
        raise InputError("a search has no rows. --models narrows it, and --set fixes a setting.")
    overrides = Overrides.parse(args.config, args.set)
    spaces = named_spaces(declared, args.models)
    overrides.check([space.model for space in spaces])
    reported = session.planner.open_data(declared.data, args.data, args.split)
    held_out = session.planner.open_data(declared.data, args.data, HELD_OUT)
    spaces = fitting_spaces(spaces, held_out)
    setting = Setting(declared, spaces, held_out, overrides)
    journal, reasons = choose_journal(setting, session.planner, session.reuse)
    total, seeds = args.trials or declared.trials, args.seeds or declared.seeds
    if args.dry_run:
        asked = journal, reasons, total, seeds
        return Answer.of_dry_run(lambda as_json: _dry_run(*asked, as_json), args.format)
    if args.debug:
        point = sample(optuna.create_study(sampler=RandomSampler(0)).ask(), spaces, overrides)
        label = ", ".join(f"{name}={value}" for name, value in point.changes.items())
        return Answer.of_debugging(setting.job(label, point, session.planner), session)
    for line in reasons:
        console.print(line)
    with session.runner() as runner:
        found = run_search(journal, setting, reported, total, seeds, runner)
    _announce(found)
    failed = not found.confirmation or found.counts.failed or found.confirmation.trials.failed
    return Answer(
        lambda: _result(found, args.format), lambda: SearchResults.of(found), bool(failed)
    )


def _dry_run(journal: Journal, reasons: list[str], total: int, seeds: int, as_json: bool) -> str:
    done = counted(study) if (study := journal.stored()) else 0
    due = max(total - done, 0)
    if as_json:
        counts = {"run": due, "reused": done, "failed": 0}
        return json.dumps({"trials": counts, "reasons": reasons, "rows": []})
    summary = (
        f"Trials to run: {due}, already in the study: {done}."
        f" Confirming the best takes up to {2 * seeds} more."
    )
    return "\n".join([summary, *reasons])


def _announce(found: Found) -> None:
    states = Counter(trial["state"] for trial in found.summary["trials"])
    console.print(f"The study has {', '.join(f'{n} {s}' for s, n in states.items())} trials.")
    console.print(f"To browse it: optuna-dashboard {shlex.quote(str(found.journal))}")
    if found.confirmation:
        console.print(f"To use the best config: --config {shlex.quote(str(found.config_file))}")
    else:
        console.print("No trial ran to its end, so there is no best config.")


def _result(found: Found, form: str) -> str:
    if form == "json":
        table = json.loads(render(found.confirmation, form)) if found.confirmation else {"rows": []}
        search = {
            **found.summary,
            "journal": str(found.journal),
            "config_file": str(found.config_file) if found.confirmation else None,
        }
        counts = {"trials": dataclasses.asdict(found.counts), "confirmation": table.get("trials")}
        return json.dumps({**table, **counts, "search": search}, indent=2)
    return render(found.confirmation, form) if found.confirmation else ""
