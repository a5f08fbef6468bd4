"""`tqa gc`: the space that no stored study needs."""

import argparse

from tqa_lib.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "gc",
        help="list the checkpoints and unused weights that could be freed",
        description="Scores, records and logs always stay, and so does all that a running trial"
        " or a stored table needs.",
    )
    parser.add_argument("--yes", action="store_true", help="free them")
    flags.add_workspace(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from rich.filesize import decimal
    from tabulate import tabulate

    from tqa_lib.base.plurals import plural
    from tqa_lib.engine.store.workspace import Workspace
    from tqa_lib.engine.upkeep.garbage import collect
    from tqa_lib.engine.upkeep.jobs import require_store

    require_store(workspace := Workspace(args.workspace))
    garbage = collect(workspace, free=args.yes)
    if items := sorted(garbage.items, key=lambda item: -item.size):
        lines = [(decimal(item.size), item.kind, item.job) for item in items]
        print(tabulate(lines, ["size", "what", "of"], disable_numparse=True, colalign=["right"]))
        total = decimal(sum(item.size for item in items))
        print(f"Freed {total}." if args.yes else f"{total} could be freed. --yes frees it.")
    else:
        print("There is nothing to free.")
    if kept := garbage.kept:
        print(
            f"Kept: {decimal(sum(item.size for item in kept))} of checkpoints, from which a stored"
            f" study or search would resume {plural(len(kept), 'interrupted job')}."
        )
    if garbage.has_sweep:
        print("A sweep is running, so every stage is kept.")
