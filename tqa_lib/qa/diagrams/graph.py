"""The one graph type that every source yields, and the setting that picks the source."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tqa_lib.qa.datasets.lessons import TextBox

Edge = tuple[int, int]
Point = tuple[float, float]
Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class DiagramGraph:
    """What the f-GCN paper takes from UDPnet (section 4.1.1): names, relations and a count."""

    labels: tuple[TextBox, ...] = ()
    edges: tuple[Edge, ...] = ()
    """Undirected, as sorted pairs of indices into `labels`, the smaller first."""
    objects: int = 0
    """How many things the diagram shows, for the count sentence."""


def undirected(pairs: Iterable[Edge]) -> tuple[Edge, ...]:
    """Pairs in the form of `DiagramGraph.edges`, without repeats or loops."""
    return tuple(sorted({(min(i, j), max(i, j)) for i, j in pairs if i != j}))


@dataclass(frozen=True)
class DiagramConfig:
    """Where diagram graphs come from."""

    source: Literal["auto", "boxes", "ai2d", "image"] = "auto"
    """Text boxes, AI2D parse graphs or the image. "auto": the boxes if any, else the image."""
    ai2d: Path | None = None
    """The folder of parse graphs, for the source "ai2d"."""

    def __post_init__(self) -> None:
        if self.source == "ai2d" and self.ai2d is None:
            raise ValueError("diagrams.source=ai2d needs diagrams.ai2d, a folder of parse graphs")
        if self.source != "ai2d" and self.ai2d is not None:
            raise ValueError("diagrams.ai2d is read only with diagrams.source=ai2d")
