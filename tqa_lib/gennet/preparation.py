"""From lessons, or SQuAD, to a `Corpus`. This runs once, where the data and spaCy are."""

import bisect
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import track
from tqa_lib.gennet.config import CorpusConfig
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.rouge import best_span
from tqa_lib.identity.cached import cached
from tqa_lib.qa.datasets.formats.squad import read_squad
from tqa_lib.qa.datasets.lessons import Lesson, Question
from tqa_lib.qa.datasets.tasks import load_task
from tqa_lib.qa.diagrams.graph import DiagramConfig
from tqa_lib.qa.diagrams.sources import diagram_graphs
from tqa_lib.qa.text.config import TextConfig
from tqa_lib.qa.text.pipeline import tokenize
from tqa_lib.qa.text.vectors import text_key, word_vectors
from tqa_lib.qa.text.vocabulary import PAD, UNKNOWN, Vocabulary
from tqa_lib.spec.data import Data
from tqa_lib.training.arrays import Ragged, offsets_of

T = TypeVar("T")

_DEV_SHARE = 0.1
_SPELLING = 16


@dataclass(frozen=True, slots=True)
class Example:
    """A question with the one passage that GenNet reads for it."""

    lesson: str
    passage: str
    question: Question


def prepare_task(config: CorpusConfig, data: Data) -> Path:
    """The folder of the data's corpus."""

    def build(folder: Path) -> None:
        task = load_task(data)
        train, dev = shuffled_lessons(task.train), shuffled_lessons(task.dev)
        if not dev or data.split == "dev":  # The reported split chooses nothing.
            train, dev = _hold_out(train)
        if len(train) < 2:
            raise InputError(
                f"{data.name} has too few training lessons for GenNet, which needs one for the "
                "generator, one for the selector and one to choose on"
            )
        parts = (train[: config.passages], dev, task.scored)
        examples = [read(lessons, config.diagrams) for lessons in parts]
        encode(*examples, text=config.text, size=config.vocabulary).save(folder)

    key = asdict(config) | {"text": text_key(config.text), "data": [data.fingerprint, data.split]}
    return cached("gennet", key, build)


def prepare_squad(path: Path, text: TextConfig) -> Path:
    """The folder of a corpus whose gold spans are SQuAD's own."""

    def build(folder: Path) -> None:
        paragraphs = [paragraph for paragraph in read_squad(path) if paragraph.questions]
        if len(paragraphs) < 2:
            raise InputError(f"{path} needs at least two paragraphs with answered questions")
        parts = _hold_out(sorted(paragraphs, key=lambda paragraph: _lot(paragraph.context)))
        train, dev = (
            [
                Example("", paragraph.context, Question(q.id, q.text, (q.answer,), None, "text_mc"))
                for paragraph in part
                for q in paragraph.questions
            ]
            for part in parts
        )
        corpus = encode(train, dev, [], text=text)
        paragraphs = [*parts[0], *parts[1]]
        tokens = tokenize((paragraph.context for paragraph in paragraphs), text.pipeline)
        corpus.gold_spans[:] = [
            _covering([token.start for token in passage], q.start, q.start + len(q.answer))
            for paragraph, passage in zip(paragraphs, tokens, strict=True)
            for q in paragraph.questions
        ]
        corpus.gold_rouge[:] = 1
        corpus.save(folder)

    return cached("gennet-squad", [path, text_key(text)], build)


def read(lessons: Sequence[Lesson], diagrams: DiagramConfig) -> list[Example]:
    """Each question with its passage: the closest paragraph, then its diagram's labels.

    Only the question retrieves, so that nothing the generator reads depends on the options.
    """
    shown = [q.diagram for lesson in lessons for q in lesson.questions if q.diagram]
    graphs = diagram_graphs(shown, diagrams)
    examples = []
    for lesson in lessons:
        for question, passage in zip(lesson.questions, _retrieve(lesson), strict=True):
            if question.diagram and (labels := graphs[question.diagram.name].labels):
                passage += "\n" + ", ".join(label.text for label in labels)
            examples.append(Example(lesson.id, passage, question))
    return examples


def encode(
    train: Sequence[Example],
    dev: Sequence[Example],
    scored: Sequence[Example],
    *,
    text: TextConfig,
    size: int | None = None,
    known: Sequence[str] = (),
) -> Corpus:
    """Number the words, look up their vectors, and find the gold spans of `train` and `dev`.

    The vocabulary is the `known` words, then the `size` most frequent of `train`, whose other
    words become UNKNOWN. Elsewhere a word outside it keeps its pretrained vector.
    """
    examples = [*train, *dev, *scored]
    # A passage that training shares with another part is kept twice, as its rare words differ.
    places = [(row < len(train), example.passage) for row, example in enumerate(examples)]
    passages = {place: number for number, place in enumerate(dict.fromkeys(places))}
    choices = [example.question.choices for example in examples]
    option_offsets = offsets_of([len(own) for own in choices])

    seen = Vocabulary()
    texts = [
        _numbered([passage for _, passage in passages], "passages", seen, text),
        _numbered([example.question.text for example in examples], "questions", seen, text),
        # A closing full stop is no part of an answer, and would match every sentence's.
        _numbered([c.rstrip(". ") for own in choices for c in own], "options", seen, text),
    ]
    trained = (sum(is_train for is_train, _ in passages), len(train), option_offsets[len(train)])
    ends = [part.offsets[count] for part, count in zip(texts, trained, strict=True)]
    vocabulary, vocabulary_size = _renumber(texts, ends, seen.words, known, size)

    vectors = word_vectors(vocabulary.words, text)
    vectors[[PAD, UNKNOWN]] = 0
    answers = [example.question.answer for example in examples]
    bounds = offsets_of([len(train), len(dev), len(scored)])
    parts = [np.arange(start, end) for start, end in itertools.pairwise(bounds)]
    corpus = Corpus(
        words=vocabulary.words,
        vocabulary=vocabulary_size,
        vectors=vectors,
        spellings=Ragged.of([word.encode()[:_SPELLING] for word in vocabulary.words], np.uint8),
        passages=texts[0],
        options=texts[2],
        passage_of=np.array([passages[place] for place in places], dtype=np.int64),
        questions=texts[1],
        options_of=Ragged(np.arange(option_offsets[-1]), option_offsets),
        key=np.array([-1 if answer is None else answer for answer in answers], dtype=np.int64),
        gold_spans=np.zeros((len(examples), 2), dtype=np.int64),
        gold_rouge=np.zeros(len(examples)),
        ids=[example.question.id for example in examples],
        kinds=[example.question.kind for example in examples],
        lessons=[example.lesson for example in examples],
        train=parts[0],
        dev=parts[1],
        scored=parts[2],
    )
    _find_gold_spans(corpus, np.flatnonzero(corpus.key[: bounds[2]] >= 0))
    return corpus


def _numbered(texts: list[str], what: str, seen: Vocabulary, config: TextConfig) -> Ragged:
    """Texts as the numbers of their lower-case words. An empty one is a single unknown word."""
    shown = track(texts, f"Tokenising {len(texts):,} {what}") if len(texts) > 5000 else texts
    return Ragged.of(
        [
            seen.add([token.text.lower() for token in tokens]) or [UNKNOWN]
            for tokens in tokenize(shown, config.pipeline)
        ]
    )


def _renumber(
    texts: list[Ragged], ends: list[int], words: list[str], known: Sequence[str], size: int | None
) -> tuple[Vocabulary, int]:
    """Put the vocabulary's words first, in place. Each text's training words stop at its end."""
    training = np.concatenate([part.values[:end] for part, end in zip(texts, ends, strict=True)])
    counts = np.bincount(training, minlength=len(words))
    counts[UNKNOWN] = 0
    frequent = sorted(np.flatnonzero(counts), key=lambda word: (-counts[word], words[word]))
    vocabulary = Vocabulary([*known, *(words[word] for word in frequent[:size])])
    vocabulary_size = len(vocabulary)
    in_training = np.array(vocabulary.encode(words))
    elsewhere = in_training.copy()
    for part, end in zip(texts, ends, strict=True):
        used = np.unique(part.values[end:])
        elsewhere[used] = vocabulary.add(words[word] for word in used)
        part.values[:end] = in_training[part.values[:end]]
        part.values[end:] = elsewhere[part.values[end:]]
    return vocabulary, vocabulary_size


def _find_gold_spans(corpus: Corpus, rows: np.ndarray) -> None:
    answers = corpus.answers(rows)
    for place, row in enumerate(rows):
        passage = corpus.passages[corpus.passage_of[row]]
        start, end, score = best_span(passage.tolist(), answers[place].tolist())
        corpus.gold_spans[row], corpus.gold_rouge[row] = (start, end), score


def _retrieve(lesson: Lesson) -> Iterator[str]:
    if len(lesson.paragraphs) < 2:
        return ("".join(lesson.paragraphs) for _ in lesson.questions)
    from tqa_lib.qa.text.retrieval import tfidf_scores  # RACE never needs scikit-learn.

    scores = tfidf_scores(lesson.paragraphs, [question.text for question in lesson.questions])
    return (lesson.paragraphs[best] for best in scores.argmax(axis=1))


def _covering(starts: list[int], begin: int, end: int) -> tuple[int, int]:
    """The first and last of the tokens that hold some characters."""
    first = max(bisect.bisect_right(starts, begin) - 1, 0)
    return first, max(bisect.bisect_left(starts, end) - 1, first)


def shuffled_lessons(lessons: Iterable[Lesson]) -> list[Lesson]:
    """An order that no seed changes, so that any first few are a fair sample."""
    asked = (lesson for lesson in lessons if lesson.questions)
    return sorted(asked, key=lambda lesson: (_lot(lesson.id), lesson.id))


def _lot(name: str) -> int:
    return zlib.crc32(name.encode())


def _hold_out(items: list[T]) -> tuple[list[T], list[T]]:
    count = max(1, round(_DEV_SHARE * len(items)))
    return items[:-count], items[-count:]
