"""What a data set holds, and which of its questions cannot be used."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.archives import read_file
from tqa_lib.qa.datasets.catalog import locate, open_tqa
from tqa_lib.qa.datasets.corpus import read_corpus
from tqa_lib.qa.datasets.formats.squad import read_squad
from tqa_lib.qa.datasets.formats.validation import parse_json
from tqa_lib.qa.datasets.lessons import Lesson
from tqa_lib.qa.datasets.splits import Skipped, Split
from tqa_lib.qa.datasets.tasks import load_lessons
from tqa_lib.spec.data import Data

_SQUAD_FILE = re.compile(r"(train|dev)(-v[\d.]+)?\.json", re.IGNORECASE)


@dataclass(frozen=True)
class SplitInventory:
    """One split's counts. A passage of RACE and a paragraph of SQuAD count as a lesson."""

    lessons: int
    paragraphs: int
    questions: int
    """Those that can be used."""
    skipped: int
    skipped_by_reason: Mapping[str, list[str]]
    """Question ids."""
    answer_key: bool = True
    kinds: Mapping[str, int] = field(default_factory=dict)
    diagrams: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Inventory:
    """What `tqa inspect` prints."""

    name: str
    family: str
    path: str
    splits: Mapping[str, SplitInventory]
    fingerprint: str = ""
    note: str = ""


def take_inventory(name: str | None) -> Inventory:
    """Count what `--data` would open, or the SQuAD files there."""
    if name and (found := _squad_files(path := locate(name))):
        splits = {split: _count_squad(file) for split, file in found.items()}
        return Inventory("SQuAD format", "SQuAD", str(path), splits)
    data = open_tqa(name)
    assert data.path is not None
    corpus = read_corpus(data.path, data.family)
    splits = {split: _count(corpus.split(split)) for split in corpus.sizes}
    return Inventory(data.name, data.family, str(data.path), splits, data.fingerprint, data.note)


def find_question(data: Data, name: str, any_split: bool) -> Lesson:
    """The lesson of the question with this id, without its other questions."""
    assert data.path is not None
    corpus = read_corpus(data.path, data.family)
    name, ids = name.strip(), []
    for split in dict.fromkeys([data.split, *(corpus.sizes if any_split else ())]):
        pairs = [
            (lesson, q)
            for lesson in load_lessons(replace(data, split=split))
            for q in lesson.questions
        ]
        matches = [(lesson, q) for lesson, q in pairs if q.id.lower() == name.lower()]
        if matches:
            lesson, question = min(matches, key=lambda pair: pair[1].id != name)
            return replace(lesson, questions=(question,))
        for skip in corpus.split(split).skipped if split in corpus.sizes else ():
            if skip.question.lower() == name.lower():
                raise InputError(f"{skip.question} cannot be used: {skip.reason}")
        ids += [question.id for _, question in pairs[:3]]
    place = data.name if any_split else f"the {data.split} split of {data.name}"
    raise InputError(f"{place} has no question {name!r}. Its ids look like {', '.join(ids[:3])}")


def _count(split: Split) -> SplitInventory:
    questions = [question for lesson in split.lessons for question in lesson.questions]
    keyed = any(question.answer is not None for question in questions)
    usable = [question for question in questions if question.answer is not None or not keyed]
    unanswered = (q.id for q in questions if keyed and q.answer is None)
    skipped = [*split.skipped, *(Skipped(id, "the question has no answer") for id in unanswered)]
    teaching = {d.name: d for lesson in split.lessons for d in lesson.diagrams}
    asked = {question.diagram.name: question.diagram for question in usable if question.diagram}
    diagrams = (teaching | asked).values()
    labels = [label for diagram in diagrams for label in diagram.labels]
    return SplitInventory(
        lessons=len(split.lessons),
        paragraphs=sum(len(lesson.paragraphs) for lesson in split.lessons),
        questions=len(usable),
        skipped=len(skipped),
        skipped_by_reason=_by_reason(skipped),
        answer_key=keyed,
        kinds=dict(sorted(Counter(question.kind for question in usable).items())),
        diagrams={
            "teaching": len(teaching),
            "question": len(asked),
            "without_image": sum(diagram.image is None for diagram in diagrams),
            "without_labels": sum(not diagram.labels for diagram in diagrams),
            "labels": len(labels),
            "labels_without_box": sum(label.box is None for label in labels),
        },
    )


def _squad_files(path: Path) -> dict[str, Path]:
    """A SQuAD file is an object with "data", where a TQA file is a list."""
    if path.is_dir():
        named = ((_SQUAD_FILE.fullmatch(file.name), file) for file in sorted(path.iterdir()))
        found = {match[1].lower(): file for match, file in named if match}
        return dict(sorted(found.items(), reverse=True))
    if path.is_file() and path.suffix.lower() == ".json":
        record = parse_json(read_file(path), str(path))
        if isinstance(record, dict) and "data" in record:
            return {"train" if "train" in path.stem.lower() else "dev": path}
    return {}


def _count_squad(file: Path) -> SplitInventory:
    paragraphs = read_squad(file)
    skipped = [skip for paragraph in paragraphs for skip in paragraph.skipped]
    questions = sum(len(paragraph.questions) for paragraph in paragraphs)
    size = len(paragraphs)
    return SplitInventory(size, size, questions, len(skipped), _by_reason(skipped))


def _by_reason(skipped: Iterable[Skipped]) -> dict[str, list[str]]:
    reasons: dict[str, list[str]] = {}
    for skip in skipped:
        reasons.setdefault(skip.reason, []).append(skip.question)
    return reasons
