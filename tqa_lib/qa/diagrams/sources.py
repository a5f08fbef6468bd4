"""From diagrams to their graphs, by the source that the config names."""

from collections.abc import Iterable, Mapping

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.qa.datasets.lessons import Diagram
from tqa_lib.qa.diagrams.ai2d import ParseFolder
from tqa_lib.qa.diagrams.boxes import box_graph
from tqa_lib.qa.diagrams.graph import DiagramConfig, DiagramGraph
from tqa_lib.qa.diagrams.images import INSTALL, can_read_images, image_graphs


def diagram_graphs(diagrams: Iterable[Diagram], config: DiagramConfig) -> dict[str, DiagramGraph]:
    """A graph for every diagram, by name. It is empty where the source has nothing to give."""
    named: dict[str, Diagram] = {}
    for diagram in diagrams:
        # Lessons can share an image that only one of them annotates.
        if diagram.name not in named or not named[diagram.name].labels:
            named[diagram.name] = diagram

    graphs: dict[str, DiagramGraph] = {}
    if config.ai2d is not None and named:
        folder = ParseFolder(config.ai2d)
        graphs = {name: graph for name in named if (graph := folder.graph(name))}
        console.print(f"{len(graphs):,} of {len(named):,} diagrams have an AI2D parse graph")
    if config.source != "image":
        annotated = (it for name, it in named.items() if it.labels and name not in graphs)
        graphs |= {diagram.name: box_graph(diagram.labels) for diagram in annotated}
    if config.source != "boxes":
        graphs |= _from_images({n: it for n, it in named.items() if n not in graphs}, config)
    return {name: graphs.get(name, DiagramGraph()) for name in named}


def _from_images(diagrams: Mapping[str, Diagram], config: DiagramConfig) -> dict[str, DiagramGraph]:
    images = {name: diagram.image for name, diagram in diagrams.items() if diagram.image}
    if config.source == "image" and len(images) < len(diagrams):
        if not images:
            raise InputError("diagrams.source=image, but no diagram of this data has an image file")
        console.print(f"{len(diagrams) - len(images):,} diagrams have no image file, so no graph")
    if not images:
        return {}
    # Leaving these graphs empty would give two machines different results under one identity.
    if not can_read_images():
        raise InputError(
            f"{len(images):,} diagrams, such as {next(iter(images))}, must be read from their "
            f"images. That needs an extra: {INSTALL}. To go without, --set diagrams.source=boxes"
        )
    return image_graphs(images)
