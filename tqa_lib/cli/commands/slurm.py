"""`tqa slurm`: a command on all the nodes of a Slurm job."""

import argparse

from tqa_lib.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "slurm",
        help="in a Slurm job, run a sweep on all its nodes",
        usage="tqa slurm [--requeues N] -- COMMAND...",
        description="Starts Ray on the job's CPUs and GPUs, runs the command, and ends Ray. On"
        " SIGUSR1 it interrupts the command and queues the job again.",
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "--requeues", type=int, default=10, metavar="N", help="at most this often (default: 10)"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from tqa_lib.engine.backend.nodes.slurm import run_in_job

    return run_in_job(args.words, args.requeues)
