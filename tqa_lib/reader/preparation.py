"""From lessons to prompts, where the sweep was started."""

import json
import random
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqa_lib import Data, InputError, Lesson, Question, cached, diagram_graphs, load_task, track
from tqa_lib.reader import prompts
from tqa_lib.reader.config import ReaderConfig
from tqa_lib.reader.examples import Example, write_examples
from tqa_lib.reader.pretrained import check_reader, load_tokenizer, pinned
from tqa_lib.reader.retrieval import Retriever


def prepare(config: ReaderConfig, data: Data) -> Path:
    """A folder of prompts, with the hub commits that they were made for or the model itself."""
    model = pinned(config.model, "model")
    check_reader(model)
    wanted = config.retrieval.uses_encoder
    encoder = pinned(config.retrieval.encoder, "retrieval.encoder") if wanted else None
    training = 0 if config.tune == "nothing" else config.train_questions

    def build(folder: Path) -> None:
        task = load_task(data)
        for name, lessons in (("scored", task.scored), ("train", sample(task.train, training))):
            examples = make_examples(config, lessons)
            if count := sum(len(lesson.questions) for lesson in lessons):
                examples = track(examples, f"Making {count:,} prompts", count)
            write_examples(folder / f"{name}.jsonl", examples)
        sources = {"model": model, "encoder": encoder}
        commits = {name: source for name, source in sources.items() if isinstance(source, str)}
        (folder / "commits.json").write_text(json.dumps(commits), encoding="utf-8")
        if isinstance(model, Path):
            (folder / "model").mkdir()
            for file in [*model.glob("*.json"), *model.glob("*.safetensors")]:
                shutil.copyfile(file, folder / "model" / file.name)

    key = [
        [data.fingerprint, data.split, training],
        [model, config.max_tokens, config.train.precision],
        asdict(config.retrieval) | {"encoder": encoder},
        config.diagram_text and asdict(config.diagrams),
    ]
    return cached("reader", key, build)


def sample(lessons: Sequence[Lesson], questions: int | None) -> Sequence[Lesson]:
    """Random lessons with that many questions in all. Whole lessons leave fewer to embed."""
    if questions is None:
        return lessons
    chosen = []
    for lesson in random.Random(0).sample(lessons, len(lessons)):
        if questions <= 0:
            break
        chosen.append(replace(lesson, questions=lesson.questions[:questions]))
        questions -= len(lesson.questions)
    return chosen


def make_examples(config: ReaderConfig, lessons: Sequence[Lesson]) -> Iterator[Example]:
    """An example for each question of the lessons, in order."""
    if not lessons:
        return
    tokenizer = load_tokenizer(config.model)
    retrieve = Retriever(config.retrieval, config.train.precision)
    diagrams = [q.diagram for lesson in lessons for q in lesson.questions if q.diagram]
    graphs = diagram_graphs(diagrams, config.diagrams) if config.diagram_text else {}
    for lesson in lessons:
        found = _passages(lesson, retrieve, config.diagram_text)
        for question in lesson.questions:
            parts = found[question]
            graph = graphs.get(question.diagram.name) if question.diagram else None
            if graph and graph.labels:
                names = ", ".join(label.text for label in graph.labels)
                parts = [f"The diagram shows: {names}.", *parts]
            context, tokens = _fitted(question, " ".join(parts), tokenizer, config.max_tokens)
            yield Example(lesson.id, question, context, tokens, _reply_ids(question, tokenizer))


def _passages(lesson: Lesson, retrieve: Retriever, diagram_text: bool) -> dict[Question, list[str]]:
    """Each question's passages. Only diagram questions search the teaching diagrams too."""
    taught = [diagram.description for diagram in lesson.diagrams] if diagram_text else []
    plain = [question for question in lesson.questions if not question.diagram]
    visual = [question for question in lesson.questions if question.diagram]
    found: dict[Question, list[str]] = {}
    written = (*lesson.paragraphs, *lesson.summaries * retrieve.config.summaries)
    for questions, texts in ((plain, written), (visual, (*written, *taught))):
        passages = retrieve(texts, questions)
        found.update(zip(questions, passages, strict=True))
    return found


def _fitted(question: Question, context: str, tokenizer: Any, limit: int) -> tuple[str, list[int]]:
    """As much of the context as the limit allows, and the tokens of the whole prompt."""
    while True:
        encoded = tokenizer(
            prompts.prompt(question, context), return_offsets_mapping=True, verbose=False
        )
        excess = len(encoded.input_ids) - limit
        if excess <= 0:
            return context, encoded.input_ids
        if not context:
            raise InputError(
                f"question {question.id} takes {limit + excess} tokens with its choices alone, "
                f"and max_tokens is {limit}"
            )
        starts = [start for start, end in encoded.offset_mapping if start < end <= len(context)]
        context = context[: starts[-excess]].rstrip() if excess < len(starts) else ""


def _reply_ids(question: Question, tokenizer: Any) -> list[int]:
    replies = prompts.replies(question)
    encoded = tokenizer(list(replies), add_special_tokens=False).input_ids
    first = [tokens[0] for tokens in encoded]
    if len(set(first)) < len(first):
        raise InputError(
            f"question {question.id}: the model's tokenizer starts some of the replies "
            f"{', '.join(replies)} with the same token, so they cannot be told apart"
        )
    return first
