"""The page: a question, each choice's probability, and what the model read for it."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.lessons import ImageFile, Lesson, Question
from tqa_lib.qa.diagrams.images import image_bytes
from tqa_lib.qa.diagrams.pixels import decode
from tqa_lib.qa.explain.drawing import Drawing, draw
from tqa_lib.qa.prediction import GraphEvidence, Prediction, TextEvidence

_IMAGE_SIDE = 840


@dataclass(frozen=True)
class Passage:
    """Text in pieces, each with its style: "span", a kind of anchor, or None."""

    title: str
    pieces: Sequence[tuple[str, str | None]]


def render_page(lesson: Lesson, question: Question, prediction: Prediction, source: str) -> str:
    """HTML with no script and no outside resource. `source` says which model answered."""
    templates = Environment(
        loader=PackageLoader("tqa_lib.qa.explain"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    probabilities = prediction.probabilities
    nodes = [n for e in prediction.evidence if isinstance(e, GraphEvidence) for n in e.nodes]
    return templates.get_template("page.html").render(
        lesson=lesson,
        question=question,
        prediction=prediction,
        source=source,
        picked=probabilities.index(max(probabilities)),
        image=_picture(question.diagram.image if question.diagram else None),
        shared=_evidence(prediction, None),
        by_choice=[_evidence(prediction, choice) for choice in range(len(question.choices))],
        has_anchors=any(node.anchor for node in nodes),
        has_attention=any(node.question_attention or node.answer_attention for node in nodes),
    )


def _evidence(prediction: Prediction, choice: int | None) -> list[Passage | Drawing]:
    items = [item for item in prediction.evidence if item.choice == choice]
    graphs = [item for item in items if isinstance(item, GraphEvidence)]
    anchors = {n.word.lower(): n.anchor for graph in graphs for n in graph.nodes if n.anchor}
    return [
        draw(item) if isinstance(item, GraphEvidence) else _passage(item, anchors) for item in items
    ]


def _passage(evidence: TextEvidence, anchors: Mapping[str, str]) -> Passage:
    text = evidence.text
    if evidence.span:
        start, end = evidence.span
        pieces = [(text[:start], None), (text[start:end], "span"), (text[end:], None)]
    else:
        pieces = [(piece, anchors.get(piece.lower())) for piece in re.split(r"(\w+)", text)]
    return Passage(evidence.title, pieces)


def _picture(image: ImageFile | None) -> str:
    """The image as a data URL. Empty if it cannot be read, which the model has reported."""
    if image is None:
        return ""
    try:
        picture = decode(image_bytes(image), image.path.name)
    except InputError:
        return ""
    picture.thumbnail((_IMAGE_SIDE, _IMAGE_SIDE))
    picture.save(png := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
