"""The command line of a sweep script."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NoReturn

from tqa_lib.cli import flags
from tqa_lib.cli.status import exit_status
from tqa_lib.engine.backend.process import calls
from tqa_lib.spec.search import Search
from tqa_lib.spec.study import Study


def main(declared: Study | Search, argv: Sequence[str] | None = None) -> NoReturn:
    """Run a study or a search as the command line says, print its table, and exit.

    The exit status is 0 when done, 1 if some trials failed, 2 for bad input and 130 if
    interrupted. `argv` stands in for the command line.
    """
    sys.exit(calls.call(declared, lambda: exit_status(lambda: run_script(declared, argv))))


def run_script(
    declared: Study | Search, argv: Sequence[str] | None, prog: str | None = None
) -> int:
    parser = argparse.ArgumentParser(prog, formatter_class=argparse.RawDescriptionHelpFormatter)
    flags.add_selection(parser, declared)
    flags.add_workspace(parser)
    flags.add_format(parser)
    flags.add_running(parser)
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
        if isinstance(declared, Study):
            from tqa_lib.cli.sweeping import sweep_command

            result, status = sweep_command(declared, args, argv)
        else:
            from tqa_lib.cli.searching import search_command

            result, status = search_command(declared, args, argv)
    if result:
        print(result.rstrip("\n"))
    return status
