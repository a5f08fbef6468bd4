"""The `tqa` command. Each module named here adds its commands, and imports late to start fast."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from tqa_lib.cli.status import exit_status

_MODULES = (
    "cli.commands.sweep", "cli.commands.table", "cli.commands.compare", "cli.commands.export",
    "qa.commands.inspect", "qa.commands.predict", "qa.commands.diagram", "cli.commands.ui",
)  # fmt: skip


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    parser = argparse.ArgumentParser(
        prog="tqa", description="Ablation tables and hyperparameter searches."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _MODULES:
        importlib.import_module(f"tqa_lib.{name}").add_commands(commands)
    args = parser.parse_args(argv)
    sys.exit(exit_status(lambda: args.run(args)))
