"""From the lines that OCR finds to labels, which may run over several lines."""

from collections.abc import Sequence

from tqa_lib.qa.datasets.lessons import TextBox
from tqa_lib.qa.diagrams.graph import Box


def merge_lines(lines: Sequence[TextBox]) -> list[TextBox]:
    """Labels from top to bottom, each made of lines that are stacked, aligned and of one size."""
    blocks: list[list[tuple[str, Box]]] = []
    boxed = [(line.text, line.box) for line in lines if line.box]
    for line in sorted(boxed, key=lambda line: (line[1][1], line[1][0])):
        block = next((block for block in blocks if _continues(*block[-1], *line)), None)
        if block is None:
            blocks.append([line])
        else:
            block.append(line)
    return [_joined(block) for block in blocks]


def _continues(first: str, above: Box, second: str, below: Box) -> bool:
    if len(first) == 1 or len(second) == 1:  # letters that stand for hidden labels
        return False
    height, taller = sorted((above[3] - above[1], below[3] - below[1]))
    left, right = below[0] - above[0], below[2] - above[2]
    misalignment = min(abs(left), abs(right), abs(left + right) / 2)
    # A capitalised line more often starts the next label of a column, so it has to be closer.
    widest_gap = 0.05 if second[:2].istitle() and second[0].isupper() else 0.35
    return (
        taller < 1.5 * height
        and misalignment < 0.6 * height
        and -0.5 * height < below[1] - above[3] < widest_gap * height
    )


def _joined(block: Sequence[tuple[str, Box]]) -> TextBox:
    text = ""
    for line, _ in block:
        hyphenated = text.endswith("-") and line[0].islower()
        text = text[:-1] + line if hyphenated else f"{text} {line}"
    lefts, tops, rights, bottoms = zip(*(box for _, box in block), strict=True)
    return TextBox(text.strip(), (min(lefts), min(tops), max(rights), max(bottoms)))
