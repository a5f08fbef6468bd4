"""Questions with their generated answers, and the vectors that the selector compares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tqa_lib.gennet.preparation import Example
from tqa_lib.gennet.pretrained.config import Evidence
from tqa_lib.gennet.pretrained.generator import Extracted, Generator
from tqa_lib.gennet.rouge import best_span
from tqa_lib.qa.text.vocabulary import Vocabulary

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Answers:
    """An entry for each question."""

    spans: list[str]
    evidence: list[str]
    confidence: np.ndarray
    texts: list[str]
    vectors: np.ndarray


def answer(
    generator: Generator, examples: Sequence[Example], evidence: Evidence, sentences: int
) -> Answers:
    """Only "leaked" looks at the options or the key."""
    questions = [example.question.text for example in examples]
    if evidence == "extracted":
        found = generator.extract([each.passage for each in examples], questions, sentences)
    else:
        found = [_leaked(each) if evidence == "leaked" else Extracted() for each in examples]
    spans, read, confidence = map(list, zip(*found, strict=True))
    texts = generator.generate(read, questions)
    return Answers(spans, read, np.array(confidence), texts, generator.embed(texts))


def embed_questions(generator: Generator, examples: Sequence[Example]) -> np.ndarray:
    """A vector for each question and then for each of its options, question after question."""
    asked = (example.question for example in examples)
    return generator.embed([text for each in asked for text in (each.text, *each.choices)])


def _leaked(example: Example) -> Extracted:
    """The span that an extractor would be trained to find."""
    question, passage, numbers = example.question, example.passage, Vocabulary()
    assert question.answer is not None
    words = list(_WORD.finditer(passage))
    right = numbers.add(_WORD.findall(question.choices[question.answer].lower()))
    first, last, rouge = best_span(numbers.add([word[0].lower() for word in words]), right)
    span = passage[words[first].start() : words[last].end()] if rouge else ""
    return Extracted(span, span)
