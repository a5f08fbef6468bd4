"""SQuAD (Rajpurkar et al. 2016): questions whose answer is a span of their paragraph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.archives import read_file
from tqa_lib.qa.datasets.formats.validation import Names, expect, optional, parse_json, text
from tqa_lib.qa.datasets.splits import Skipped, Unusable

SAMPLE = Path(__file__).resolve().parents[1] / "samples" / "squad" / "train.json"
"""A few model-written paragraphs in SQuAD's format."""


@dataclass(frozen=True, slots=True)
class SquadQuestion:
    """A question whose answer is `context[start : start + len(answer)]`."""

    id: str
    text: str
    answer: str
    start: int


@dataclass(frozen=True, slots=True)
class SquadParagraph:
    """A paragraph and its questions."""

    context: str
    questions: tuple[SquadQuestion, ...]
    skipped: tuple[Skipped, ...] = ()


def read_squad(path: Path) -> tuple[SquadParagraph, ...]:
    """Every paragraph in a SQuAD file. Of a question's answers, the first usable one is kept."""
    record = expect(parse_json(read_file(path), str(path)), dict, f"{path}: a SQuAD file")
    names = Names()
    paragraphs = []
    for number, article in enumerate(expect(record.get("data"), list, f"{path}: data"), 1):
        where = f"{path}: article {number}"
        listed = optional(optional(article, dict, where).get("paragraphs"), list, where)
        paragraphs += [
            _paragraph(paragraph, names, f"{where}, paragraph {n}")
            for n, paragraph in enumerate(listed, 1)
            if paragraph
        ]
    return tuple(paragraphs)


def _paragraph(record: Any, names: Names, where: str) -> SquadParagraph:
    record = expect(record, dict, where)
    written = expect(record.get("context"), str, f"{where}, context")
    context = text(written, f"{where}, context")
    questions, skipped = [], []
    for number, entry in enumerate(optional(record.get("qas"), list, f"{where}, qas"), 1):
        entry = optional(entry, dict, f"{where}, question {number}")
        name = names.unique(text(entry.get("id"), f"{where}, question {number}") or "question")
        try:
            asked = text(entry.get("question"), "the question")
            if not asked:
                raise Unusable("the question has no text")
            questions.append(SquadQuestion(name, asked, *_span(entry, written, context)))
        except (Unusable, InputError) as error:
            skipped.append(Skipped(name, str(error)))
    return SquadParagraph(context, tuple(questions), tuple(skipped))


def _span(entry: dict[str, Any], written: str, context: str) -> tuple[str, int]:
    """An answer and its place in `context`: the occurrence nearest to where the file puts it."""
    answers = optional(entry.get("answers"), list, "answers")
    if not answers:
        raise Unusable("the question has no answer")
    for record in answers:
        answer = text(optional(record, dict, "answers").get("text"), "answers")
        if answer and answer in context:
            offset = text(record.get("answer_start"), "answer_start").partition(".")[0]
            # The file counts in its own spacing, and `context` has single spaces.
            near = len(text(written[: int(offset) if offset.isdecimal() else 0], "context"))
            around = (context.rfind(answer, 0, near + len(answer)), context.find(answer, near))
            return answer, min((at for at in around if at >= 0), key=lambda at: abs(at - near))
    raise Unusable("the answer is not in the paragraph")
