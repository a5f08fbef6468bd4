"""Flags that several commands share."""

import argparse
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

TABLE_FORMATS = ("text", "markdown", "csv", "latex", "json")


def add_workspace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workspace",
        type=lambda text: Path(text).expanduser().absolute(),
        default=".",
        metavar="DIR",
        help="holds mlflow.db, results and checkpoints (default: the current folder)",
    )


def add_format(parser: argparse.ArgumentParser, formats: tuple[str, ...] = TABLE_FORMATS) -> None:
    parser.add_argument(
        "--format", type=str.lower, choices=formats, default="text", help="(default: text)"
    )
