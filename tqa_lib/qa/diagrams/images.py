"""Graphs from images: each read once, whatever its name or place, and many at a time."""

import dataclasses
import importlib.metadata
import importlib.util
import json
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from hashlib import sha256
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console, track
from tqa_lib.identity.cached import cached
from tqa_lib.qa.datasets.archives import files_in, read_file
from tqa_lib.qa.datasets.lessons import ImageFile, TextBox
from tqa_lib.qa.diagrams.graph import DiagramGraph
from tqa_lib.qa.diagrams.labels import merge_lines
from tqa_lib.qa.diagrams.pixels import decode

INSTALL = "pip install 'tqa-lib[images]'"
_MOST_THREADS = 8  # each takes up to half a gigabyte


def can_read_images() -> bool:
    """Whether the extra `images` is installed."""
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime", "cv2")))


def image_graph(content: bytes, name: str) -> DiagramGraph:
    """The graph of an image file's bytes. `name` is for the error if they are no usable image."""

    def build(folder: Path) -> None:
        from tqa_lib.qa.diagrams.links import linked_graph
        from tqa_lib.qa.diagrams.ocr import read_lines

        image = decode(content, name)
        graph = linked_graph(image, merge_lines(read_lines(image)))
        (folder / "graph.json").write_text(json.dumps(dataclasses.asdict(graph)))

    key = [sha256(content).hexdigest(), importlib.metadata.version("rapidocr")]
    stored = json.loads((cached("diagram", key, build) / "graph.json").read_bytes())
    labels = tuple(TextBox(label["text"], tuple(label["box"])) for label in stored["labels"])
    return DiagramGraph(labels, tuple(map(tuple, stored["edges"])), stored["objects"])


def image_graphs(images: Mapping[str, ImageFile]) -> dict[str, DiagramGraph]:
    """The graphs of many images, by name. One that cannot be read is reported and left out."""
    graphs = {}
    with ExitStack() as stack:
        readers = dict(_readers(images, stack))
        # Threads are enough: ONNX Runtime and OpenCV release the interpreter lock.
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        jobs = {
            name: pool.submit(lambda name: image_graph(readers[name](), name), name)
            for name in images
        }
        for name in track(jobs, f"Reading {len(jobs):,} diagram images", len(jobs)):
            try:
                graphs[name] = jobs[name].result()
            except InputError as error:
                console.print(f"Skipped an image: {error}")
    return graphs


def image_bytes(image: ImageFile) -> bytes:
    """The content of an image file, on disk or in an archive."""
    with ExitStack() as stack:
        return dict(_readers({"": image}, stack))[""]()


def _readers(
    images: Mapping[str, ImageFile], stack: ExitStack
) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """What returns each image's bytes. An archive is opened once, for as long as `stack` lasts."""
    archives = {image.path for image in images.values() if image.member}
    members = {
        file.as_image(): file.read
        for archive in archives
        for file in stack.enter_context(files_in(archive))
    }
    for name, image in images.items():
        yield name, members.get(image) or partial(read_file, image.path / (image.member or ""))
