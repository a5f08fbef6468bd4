"""The command line of a sweep script."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, NoReturn

from tqa_lib.cli import flags
from tqa_lib.cli.status import DONE, TRIALS_FAILED, exit_status
from tqa_lib.spec.search import Search
from tqa_lib.spec.study import Study

if TYPE_CHECKING:
    from tqa_lib.engine.backend.placement import Placement


def main(declared: Study | Search, argv: Sequence[str] | None = None) -> NoReturn:
    """Run a study or a search as the command line says, print its table, and exit.

    The exit status is 0 when done, 1 if some trials failed, 2 for bad input and 130 if
    interrupted. `argv` stands in for the command line.
    """
    sys.exit(exit_status(lambda: run_script(declared, argv)))


def run_script(
    declared: Study | Search, argv: Sequence[str] | None, prog: str | None = None
) -> int:
    parser = argparse.ArgumentParser(prog, formatter_class=argparse.RawDescriptionHelpFormatter)
    flags.add_selection(parser, declared)
    flags.add_workspace(parser)
    flags.add_format(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="say what would run and what is reused, and stop"
    )
    flags.add_placement(parser)
    if isinstance(declared, Study):
        parser.description = declared.title
        parser.epilog = "rows:\n" + "\n".join(
            f"  {row.key:<26} {row.label}{' (only if named)' if row.optional else ''}"
            for row in declared.rows
        ).replace("%(", "% (")
    else:
        parser.add_argument("--trials", type=flags.count, metavar="N", help="the total of trials")
        parser.add_argument("--models", type=flags.names, metavar="A,B", help="search only these")
    args = parser.parse_args(argv)
    # Ray's threads and a model's own code may print, and standard output is for the result alone.
    with redirect_stdout(sys.stderr):
        result, status = (
            _sweep(declared, args) if isinstance(declared, Study) else _search(declared, args)
        )
    if result:
        print(result.rstrip("\n"))
    return status


def _sweep(study: Study, args: argparse.Namespace) -> tuple[str, int]:
    from tqa_lib.engine.plan import dry_run
    from tqa_lib.engine.plan.jobs import open_data
    from tqa_lib.engine.plan.settings.overrides import Overrides
    from tqa_lib.engine.runner import Runner
    from tqa_lib.engine.store.workspace import Workspace
    from tqa_lib.engine.sweep import plan, run_plan
    from tqa_lib.report.formats.render import render

    workspace, (placement, slots) = Workspace(args.workspace), _placement(args)
    overrides = Overrides.parse(args.config, args.set)
    planned = plan(
        study,
        lambda: open_data(study.data, args.data, args.split),
        overrides,
        rows=args.rows,
        seeds=range(args.seeds or study.seeds),
        precision=placement.precision(),
    )
    if args.dry_run:
        return dry_run.describe(planned, workspace, slots, args.format == "json"), DONE
    with Runner(workspace, placement, study.name) as runner:
        results = run_plan(planned, runner)
    return render(results, args.format), TRIALS_FAILED if results.trials.failed else DONE


def _search(search: Search, args: argparse.Namespace) -> tuple[str, int]:
    from tqa_lib.cli.searching import search_command

    return search_command(search, args, _placement(args)[0])


def _placement(args: argparse.Namespace) -> "tuple[Placement, int | None]":
    """Where trials run and, unless only a cluster can tell, how many at once."""
    from tqa_lib.engine.backend.placement import Placement, this_machine

    address = None if args.address in ("", "local") else args.address
    placement = Placement(address, args.storage, args.cpus_per_trial, args.gpus_per_trial)
    return placement, None if address else placement.share([this_machine()]).slots
