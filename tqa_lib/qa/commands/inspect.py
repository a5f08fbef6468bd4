"""`tqa inspect`: what a data set holds, what was skipped, and why."""

from __future__ import annotations

import argparse
import dataclasses
import json
from typing import TYPE_CHECKING

from tqa_lib.cli.flags import Commands, add_format

if TYPE_CHECKING:
    from tqa_lib.qa.datasets.inventory import Inventory, SplitInventory

_KINDS = {
    "text_tf": "true/false",
    "text_mc": "multiple choice",
    "diagram": "diagram",
    "middle": "middle school",
    "high": "high school",
}
_DIAGRAMS = {
    "teaching": "teaching diagrams",
    "question": "question diagrams",
    "without_image": "diagrams without an image",
    "without_labels": "diagrams without labels",
    "labels": "diagram labels",
    "labels_without_box": "labels without a usable box",
}
_IDS_SHOWN = 5


def add_commands(commands: Commands) -> None:
    summary = "what a data set holds, what was skipped, and why"
    parser = commands.add_parser("inspect", help=summary, description=summary)
    parser.add_argument(
        "path",
        nargs="?",
        metavar="PATH",
        help="TQA, RACE or SQuAD as a folder, archive or JSON file; `tqa` or `race` to download "
        "(default: $TQA_DATA, else the bundled sample)",
    )
    add_format(parser, ("text", "json"))
    parser.set_defaults(run=_inspect)


def _inspect(args: argparse.Namespace) -> None:
    from tqa_lib.qa.datasets.inventory import take_inventory

    inventory = take_inventory(args.path)
    as_json = args.format == "json"
    print(json.dumps(dataclasses.asdict(inventory), indent=2) if as_json else _text(inventory))


def _text(inventory: Inventory) -> str:
    from tabulate import tabulate

    columns = [_counts(split) for split in inventory.splits.values()]
    rows = [
        [label, *(f"{column[label]:,}" for column in columns)]
        for label in columns[0]
        if label in ("lessons", "questions", "skipped") or any(column[label] for column in columns)
    ]
    table = tabulate(
        rows,
        ["", *inventory.splits],
        colalign=["left"] + ["right"] * len(columns),
        disable_numparse=True,
        preserve_whitespace=True,
    )
    remarks = [line for name, split in inventory.splits.items() for line in _remarks(name, split)]
    blocks = [f"{inventory.name}: {inventory.path}", table, "\n".join(remarks), inventory.note]
    return "\n\n".join(filter(None, blocks))


def _counts(split: SplitInventory) -> dict[str, int]:
    return {
        "lessons": split.lessons,
        "paragraphs": split.paragraphs,
        "questions": split.questions,
        **{f"  {label}": split.kinds.get(kind, 0) for kind, label in _KINDS.items()},
        "skipped": split.skipped,
        **{label: split.diagrams.get(key, 0) for key, label in _DIAGRAMS.items()},
    }


def _remarks(name: str, split: SplitInventory) -> list[str]:
    lines = [f"{name} has no answer key."] if split.questions and not split.answer_key else []
    for reason, ids in split.skipped_by_reason.items():
        more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
        lines.append(f"{name}: {len(ids):,} skipped, {reason}: {', '.join(ids[:_IDS_SHOWN])}{more}")
    return lines
