"""`tqa doctor`: whether a sweep can run here."""

import argparse

from tqa_lib.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "doctor",
        help="check that this machine, its GPUs and the cluster can run a sweep",
        description="Each problem comes with what to do about it, and makes the exit status 1.",
    )
    flags.add_address(parser, "a Ray cluster to check too (default: $RAY_ADDRESS)")
    flags.add_workspace(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from tqa_lib.base.plurals import plural
    from tqa_lib.engine.store.workspace import Workspace
    from tqa_lib.engine.upkeep.doctor import examine

    problems = 0
    for check in examine(Workspace(args.workspace), args.address):
        problems += not check.is_fine
        mark = "ok" if check.is_fine else "PROBLEM"
        print(f"{mark:8} {check.subject}: {check.finding}.", flush=True)
    print(f"\nFound {plural(problems, 'problem')}." if problems else "\nA sweep can run here.")
    return int(bool(problems))
