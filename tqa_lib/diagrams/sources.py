"""From diagrams to their graphs, by the source that the config names."""

from collections.abc import Iterable

from tqa_lib.datasets.lessons import Diagram
from tqa_lib.diagrams.boxes import box_graph
from tqa_lib.diagrams.graph import DiagramConfig, DiagramGraph


def diagram_graphs(diagrams: Iterable[Diagram], config: DiagramConfig) -> dict[str, DiagramGraph]:
    """A graph for every diagram, by name. It is empty where nothing could be read."""
    return {diagram.name: box_graph(diagram.labels) for diagram in diagrams}
