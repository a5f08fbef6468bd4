"""A graph drawn over the image that it was read from."""

from PIL import Image, ImageDraw, ImageFont

from tqa_lib.qa.diagrams.boxes import centre
from tqa_lib.qa.diagrams.graph import DiagramGraph

_LABEL, _EDGE = "#0057d9", "#e6007ec0"


def draw_overlay(image: Image.Image, graph: DiagramGraph) -> Image.Image:
    """A paler copy of the image, with each label boxed and numbered and each edge a line."""
    page = Image.blend(image, Image.new("RGB", image.size, "white"), 0.3)
    pen = ImageDraw.Draw(page, "RGBA")
    width = max(2, round(max(image.size) / 300))
    font = ImageFont.load_default(6 * width)
    boxes = {index: label.box for index, label in enumerate(graph.labels) if label.box}
    for i, j in graph.edges:
        if i in boxes and j in boxes:
            pen.line([centre(boxes[i]), centre(boxes[j])], _EDGE, width)
    for index, box in boxes.items():
        pen.rectangle(box, outline=_LABEL, width=width // 2)
        corner = max(box[0] - 4 * width, 0), max(box[1] - 4 * width, 0)
        pen.text(corner, str(index), _LABEL, font, stroke_width=width // 2, stroke_fill="white")
    return page
