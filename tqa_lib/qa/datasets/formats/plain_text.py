"""A lesson of one question, from a text file and what the user typed."""

import re
from collections.abc import Sequence
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.archives import read_file
from tqa_lib.qa.datasets.formats.validation import text
from tqa_lib.qa.datasets.lessons import Diagram, ImageFile, Kind, Lesson, Question
from tqa_lib.qa.datasets.splits import MAX_CHOICES

MAX_LESSON_CHARACTERS = 1_000_000
_TRUE_FALSE = ("true", "false")


def read_lesson(
    path: Path, question: str, choices: Sequence[str], image: Path | None = None
) -> Lesson:
    """Blank lines separate the paragraphs. With no choices, the question is true or false."""
    asked = text(question, "the question")
    if not asked:
        raise InputError("the question is empty")
    offered = tuple(filter(None, (text(choice, "a choice") for choice in choices)))
    kind: Kind = "text_mc"
    if not choices or sorted(map(str.lower, offered)) == sorted(_TRUE_FALSE):
        # Models have seen these two in this spelling and order only.
        offered, kind = _TRUE_FALSE, "text_tf"
    if not 2 <= len(offered) <= MAX_CHOICES:
        raise InputError(f"a question needs 2 to {MAX_CHOICES} choices, not {len(offered)}")
    diagram = None
    if image:
        diagram, kind = Diagram(image.name, image=ImageFile(image.resolve())), "diagram"
    questions = (Question("Q1", asked, offered, None, kind, diagram),)
    return Lesson("lesson", text(path.name, "the file's name"), _paragraphs(path), questions)


def _paragraphs(path: Path) -> tuple[str, ...]:
    try:
        content = read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from error
    if "\0" in content:
        raise InputError(f"{path} is not plain text; save it as UTF-8")
    if len(content) > MAX_LESSON_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_LESSON_CHARACTERS:,} characters")
    blocks = re.split(r"\n{2,}", "\n".join(line.strip() for line in content.splitlines()))
    paragraphs = [text(block, f"{path}: paragraph {n}") for n, block in enumerate(blocks, 1)]
    if not any(paragraphs):
        raise InputError(f"{path} has no text")
    return tuple(filter(None, paragraphs))
