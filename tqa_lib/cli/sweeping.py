"""What a study's script does with its flags."""

import argparse
import multiprocessing
import sys
from collections.abc import Sequence
from functools import cached_property

from tqa_lib.base.errors import InputError
from tqa_lib.cli.status import DONE, TRIALS_FAILED
from tqa_lib.engine.backend.placement import Placement, this_machine
from tqa_lib.engine.plan import dry_run
from tqa_lib.engine.plan.declaration import plan
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.engine.plan.recipes import Declared
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.runner import Runner
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.sweep import run_plan
from tqa_lib.identity.script import Script
from tqa_lib.report.formats.render import render
from tqa_lib.spec.study import Study


class Session:
    """What the flags that studies and searches share come to."""

    def __init__(
        self, declared: Declared, args: argparse.Namespace, argv: Sequence[str] | None
    ) -> None:
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            raise InputError(
                "a process that a trial has spawned is running the script again. Start the sweep"
                ' under `if __name__ == "__main__":`'
            )
        self._args, self.workspace = args, Workspace(args.workspace)
        address = None if args.address in ("", "local") else args.address
        self.placement = Placement(address, args.storage, args.cpus_per_trial, args.gpus_per_trial)
        self.slots = None if address else self.placement.share([this_machine()]).slots
        """How many trials run at once, unless only a cluster can tell."""
        script = Script(self.workspace.root, sys.argv[1:] if argv is None else argv)
        precision = self.placement.precision()
        self.planner = Planner(declared, self.workspace, script, precision, args.input)

    @cached_property
    def reuse(self) -> Reuse:
        return Reuse(self.planner, self._args.keep_older)

    def runner(self) -> Runner:
        return Runner(self.planner, self.reuse, self.placement, self._args.timeout)


def sweep_command(
    study: Study, args: argparse.Namespace, argv: Sequence[str] | None
) -> tuple[str, int]:
    """What to print, and the exit status."""
    session = Session(study, args, argv)
    planned = plan(
        study,
        session.planner,
        lambda: session.planner.open_data(study.data, args.data, args.split),
        Overrides.parse(args.config, args.set),
        rows=args.rows,
        seeds=range(args.seeds or study.seeds),
    )
    if args.dry_run:
        as_json = args.format == "json"
        return dry_run.describe(
            planned, session.workspace, session.reuse, session.slots, as_json
        ), DONE
    with session.runner() as runner:
        results = run_plan(planned, runner)
    failed = results.trials.failed or any(each.error for each in planned.manifest.baselines)
    return render(results, args.format), TRIALS_FAILED if failed else DONE
