"""A finished trial answers new questions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tqa_lib import InputError, Lesson, Prediction, TextEvidence, Trained
from tqa_lib.gennet.preparation import read
from tqa_lib.gennet.pretrained.answers import answer, embed_questions
from tqa_lib.gennet.pretrained.config import PretrainedConfig
from tqa_lib.gennet.pretrained.generator import Generator
from tqa_lib.gennet.pretrained.selection import WEIGHTS
from tqa_lib.gennet.pretrained.selector import describe
from tqa_lib.training import weights

_CHUNK = 500


def predict(
    config: PretrainedConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterator[Prediction]:
    """Extract, generate and select, with the commits of the models that the trial had."""
    if config.evidence == "leaked":
        raise InputError("this run is a deliberate leak: it needs the right answer to find one")
    saved = weights.load(trained.output / WEIGHTS)
    generator = Generator(replace(config.models, **saved["commits"]), config.int8, trained.device)
    examples = read(lessons, config.diagrams)
    for start in range(0, len(examples), _CHUNK):
        chunk = examples[start : start + _CHUNK]
        questions = [example.question for example in chunk]
        answers = answer(generator, chunk, config.evidence, config.sentences)
        vectors = embed_questions(generator, chunk)
        options = describe(questions, vectors, answers, saved["wording"].numpy())
        shares = options.scores(saved["weights"]).softmax(dim=1)
        for row, question in enumerate(questions):
            at = answers.evidence[row].find(span := answers.spans[row])
            evidence = (
                TextEvidence("Evidence span", answers.evidence[row], (at, at + len(span))),
                TextEvidence("Generated answer", answers.texts[row]),
            )
            own = tuple(shares[row, : len(question.choices)].tolist())
            yield Prediction(question.id, own, evidence[not span :] if trained.explain else ())
