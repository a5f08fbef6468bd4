"""What the engine and the report know about a data set."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HELD_OUT = "held-out"
"""The split that a search asks for: examples that are neither trained on nor ever reported."""


@dataclass(frozen=True)
class Column:
    """A table column: the mean score of the examples in `groups`, or of all when it is empty."""

    key: str
    label: str
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Data:
    """A data set, and the split of it that trials are scored on."""

    name: str
    """As tables print it, such as "MNIST subset"."""
    fingerprint: str
    """A hash of the content. It counts in every trial's identity."""
    split: str
    path: Path | None = None
    family: str = ""
    """The benchmark whose format and columns the data has, such as "MNIST"."""
    extent: Literal["sample", "subset", "official", "custom"] = "custom"
    columns: tuple[Column, ...] = ()
    """When empty, tables have a column for each group of examples and one for all."""
    note: str = ""
    """Printed under every table of this data."""
