"""Questions as the model reads them, and their form on disk."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from tqa_lib import Question


@dataclass(frozen=True)
class Example:
    """A question, with its prompt and each choice's reply as token ids."""

    lesson: str
    question: Question
    context: str
    """The part of the prompt that came from the lesson and the diagram."""
    tokens: list[int]
    replies: list[int]


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Write one example a line. Diagrams are left out: their text is in the prompt."""
    with path.open("w", encoding="utf-8") as file:
        for example in examples:
            fields = asdict(example)
            del fields["question"]["diagram"]
            print(json.dumps(fields), file=file)


def read_examples(path: Path) -> list[Example]:
    """What `write_examples` was given."""
    examples = []
    for fields in map(json.loads, path.read_bytes().splitlines()):
        question = fields.pop("question")
        question["choices"] = tuple(question["choices"])
        examples.append(Example(question=Question(**question), **fields))
    return examples
