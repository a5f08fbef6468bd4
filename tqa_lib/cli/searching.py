"""What a search script does with its flags, and what it prints."""

import argparse
import dataclasses
import json
import shlex
from collections import Counter
from collections.abc import Sequence

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.cli.status import DONE, TRIALS_FAILED
from tqa_lib.cli.sweeping import Session
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.search.continuing import choose_journal
from tqa_lib.engine.search.journal import Journal, Setting, counted
from tqa_lib.engine.search.run import Found, run_search
from tqa_lib.engine.search.spaces import fitting_spaces, named_spaces
from tqa_lib.report.formats.render import render
from tqa_lib.spec.data import HELD_OUT
from tqa_lib.spec.search import Search


def search_command(
    search: Search, args: argparse.Namespace, argv: Sequence[str] | None
) -> tuple[str, int]:
    """What to print, and the exit status."""
    if args.rows:
        raise InputError("a search has no rows. --models narrows it, and --set fixes a setting.")
    session, overrides = Session(search, args, argv), Overrides.parse(args.config, args.set)
    spaces = named_spaces(search, args.models)
    overrides.check([space.model for space in spaces])
    reported = session.planner.open_data(search.data, args.data, args.split)
    held_out = session.planner.open_data(search.data, args.data, HELD_OUT)
    spaces = fitting_spaces(spaces, held_out)
    setting = Setting(search, spaces, held_out, overrides)
    journal, reasons = choose_journal(setting, session.planner, session.reuse)
    total, seeds = args.trials or search.trials, args.seeds or search.seeds
    if args.dry_run:
        return _dry_run(journal, reasons, total, seeds, args.format), DONE
    for line in reasons:
        console.print(line)
    with session.runner() as runner:
        found = run_search(journal, setting, reported, total, seeds, runner)
    _announce(found)
    failed = not found.confirmation or found.counts.failed or found.confirmation.trials.failed
    return _result(found, args.format), TRIALS_FAILED if failed else DONE


def _dry_run(journal: Journal, reasons: list[str], total: int, seeds: int, form: str) -> str:
    done = counted(study) if (study := journal.stored()) else 0
    due = max(total - done, 0)
    if form == "json":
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
