"""Small diagrams drawn for tests, and graphs in a form that is easy to write down."""

import math

from PIL import Image, ImageDraw, ImageFont

from tqa_lib.qa.datasets.lessons import TextBox


def joined(graph):
    """A graph's edges as {"a-b", ...}, each in alphabetical order."""
    return {"-".join(sorted(graph.labels[end].text for end in edge)) for edge in graph.edges}


class Page:
    def __init__(self, paper="white", ink="black"):
        self.image = Image.new("RGB", (600, 400), paper)
        self.pen = ImageDraw.Draw(self.image)
        self.ink = ink
        self.labels = []

    def write(self, **places):
        for text, place in places.items():
            style = {"font": ImageFont.load_default(20), "anchor": "mm"}
            self.pen.text(place, text, self.ink, **style)
            left, top, right, bottom = self.pen.textbbox(place, text, **style)
            self.labels.append(TextBox(text, (left - 3, top - 3, right + 3, bottom + 3)))

    def line(self, *points):
        self.pen.line(points, self.ink, 2)

    def arrow(self, start, tip):
        self.line(start, tip)
        angle = math.atan2(start[1] - tip[1], start[0] - tip[0])
        barbs = [
            (tip[0] + 12 * math.cos(angle + side), tip[1] + 12 * math.sin(angle + side))
            for side in (-0.4, 0.4)
        ]
        self.pen.polygon([tip, *barbs], self.ink)

    def blob(self, x, y, radius=35):
        self.pen.ellipse((x - radius, y - radius, x + radius, y + radius), "#88bb66")
