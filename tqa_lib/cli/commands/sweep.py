"""`tqa sweep`: a shipped study from an installed package."""

import argparse
import importlib

from tqa_lib.base.errors import unknown
from tqa_lib.cli.flags import Commands
from tqa_lib.spec.search import Search
from tqa_lib.spec.study import Study

SHIPPED = {
    "table2": "ablation_table2",
    "table3": "ablation_table3",
    "table4": "ablation_table4",
    "gennet": "gennet_race",
    "reader": "pretrained_reader",
    "search": "search",
}


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("sweep", help="run a shipped study or the search")
    parser.add_argument("name", metavar="NAME", help=", ".join(SHIPPED))
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="see tqa sweep NAME --help")
    parser.set_defaults(run=_run)


def shipped(name: str) -> Study | Search:
    """What the shipped script of this name declares."""
    if name.lower() not in SHIPPED:
        raise unknown("sweep", name, SHIPPED)
    script = importlib.import_module(f"tqa_lib.sweeps.{SHIPPED[name.lower()]}")
    return next(value for value in vars(script).values() if isinstance(value, Study | Search))


def _run(args: argparse.Namespace) -> int:
    from tqa_lib.cli.script import run_script

    return run_script(shipped(args.name), args.flags, f"tqa sweep {args.name}")
