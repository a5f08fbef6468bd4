"""`tqa diagram`: the graph that is read from an image."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from tqa_lib.base.errors import InputError
from tqa_lib.cli.flags import Commands, add_format, path

if TYPE_CHECKING:
    from tqa_lib.qa.diagrams.graph import DiagramGraph

_OVERLAY_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def add_commands(commands: Commands) -> None:
    summary = "print the graph that is read from an image"
    parser = commands.add_parser("diagram", help=summary, description=summary)
    parser.add_argument("image", type=path, metavar="IMAGE", help="a PNG or JPEG file")
    parser.add_argument(
        "--overlay", type=path, metavar="FILE", help="also draw the graph over the image, to FILE"
    )
    add_format(parser, ("text", "json"))
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from tqa_lib.base import files
    from tqa_lib.base.progress import console
    from tqa_lib.qa.datasets.archives import read_file
    from tqa_lib.qa.diagrams.images import INSTALL, can_read_images, image_graph
    from tqa_lib.qa.diagrams.overlay import draw_overlay
    from tqa_lib.qa.diagrams.pixels import decode

    content = read_file(args.image)
    if args.overlay:
        _check_overlay(args.overlay, args.image)
    if not can_read_images():
        raise InputError(f"reading images needs an extra: {INSTALL}")
    graph = image_graph(content, str(args.image))
    if args.overlay:
        overlay = draw_overlay(decode(content, str(args.image)), graph)
        with files.replacing(args.overlay) as draft:
            overlay.save(draft, _OVERLAY_FORMATS[args.overlay.suffix.lower()])
        console.print(f"Wrote {args.overlay}")
    print(_as_json(graph) if args.format == "json" else _as_text(graph))


def _check_overlay(overlay: Path, image: Path) -> None:
    if overlay.suffix.lower() not in _OVERLAY_FORMATS or overlay.is_dir():
        raise InputError(f"--overlay {overlay}: give a file name that ends in .png or .jpg")
    if overlay.exists() and overlay.samefile(image):
        raise InputError(f"--overlay {overlay} would replace the image itself")


def _as_json(graph: DiagramGraph) -> str:
    return json.dumps(
        {
            "labels": [label.text for label in graph.labels],
            "edges": graph.edges,
            "boxes": [label.box for label in graph.labels],
            "objects": graph.objects,
        }
    )


def _as_text(graph: DiagramGraph) -> str:
    names = [label.text for label in graph.labels]
    return "\n".join(
        [
            f"Labels: {len(names)}",
            *(f"{index:>3}  {name}" for index, name in enumerate(names)),
            f"Edges: {len(graph.edges)}",
            *(f"     {names[i]} -- {names[j]}" for i, j in graph.edges),
            f"Objects: {graph.objects}",
        ]
    )
