"""A trained GenNet on new lessons."""

from collections.abc import Iterator, Sequence

import numpy as np

from tqa_lib.gennet import extraction, selection, synthesis
from tqa_lib.gennet.config import GenNetConfig, extraction_of, network_of, synthesis_of
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.gennet.networks.extractor import Extractor
from tqa_lib.gennet.networks.selector import Selector
from tqa_lib.gennet.networks.synthesiser import Synthesiser
from tqa_lib.gennet.preparation import encode, read
from tqa_lib.qa.datasets.lessons import Lesson
from tqa_lib.qa.prediction import Prediction, TextEvidence
from tqa_lib.qa.text.pipeline import tokenize
from tqa_lib.spec.model import Trained
from tqa_lib.training import weights
from tqa_lib.training.arrays import Ragged
from tqa_lib.training.loop import inference


def predict(
    config: GenNetConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterator[Prediction]:
    """Extract, generate and select, as far as the config does."""
    examples = read(lessons, config.diagrams)
    if not examples:
        return
    saved = weights.load(trained.output / selection.WEIGHTS)
    corpus = encode([], [], examples, text=config.text, known=saved["vocabulary"])
    source = config.selector.answer
    spans, answers = None, corpus.questions if source == "question" else None
    if source in ("span", "generated"):
        spans = _extract(config, trained, corpus)
        answers = corpus.span_words(corpus.scored, spans)
        if source == "generated":
            answers = _generate(config, trained, corpus, spans)

    model = Selector(network_of(config, config.selector), corpus)
    model.load_state_dict(saved["model"])
    with inference(model.to(trained.device), config.train.precision, trained.device):
        scores = selection.option_scores(model, corpus, corpus.scored, answers, trained.device)

    for row, shares in enumerate(selection.probabilities(scores)):
        evidence = []
        if trained.explain and spans is not None:
            evidence.append(_evidence(examples[row].passage, spans[row], config.text.pipeline))
        if trained.explain and source == "generated" and answers is not None:
            evidence.append(TextEvidence("Generated answer", corpus.text(answers[row])))
        no_match = bool(scores[row].max() < saved["threshold"])
        yield Prediction(corpus.ids[row], tuple(shares.tolist()), tuple(evidence), no_match)


def _extract(config: GenNetConfig, trained: Trained, corpus: Corpus) -> np.ndarray:
    own = extraction_of(config)
    model = Extractor(own.network, corpus)
    model.load_state_dict(weights.load(trained.stages["extractor"] / extraction.WEIGHTS)["model"])
    with inference(model.to(trained.device), config.train.precision, trained.device):
        return extraction.extract(model, corpus, corpus.scored, own.max_span, trained.device)


def _generate(config: GenNetConfig, trained: Trained, corpus: Corpus, spans: np.ndarray) -> Ragged:
    own, saved = (
        synthesis_of(config),
        weights.load(trained.stages["synthesiser"] / synthesis.WEIGHTS),
    )
    writable = np.array(saved["writable"])
    model = Synthesiser(own.network, corpus, len(writable))
    model.load_state_dict(saved["model"])
    with inference(model.to(trained.device), config.train.precision, trained.device):
        return Ragged.of(
            synthesis.generate(model, own, corpus, corpus.scored, spans, writable, trained.device)
        )


def _evidence(passage: str, span: np.ndarray, pipeline: str) -> TextEvidence:
    """The passage as it was written, with the span's characters marked."""
    (tokens,) = tokenize([passage], pipeline)
    words = tokens[span[0] : span[1] + 1]
    marked = (words[0].start, words[-1].start + len(words[-1].text)) if words else None
    return TextEvidence("Passage and evidence span", passage, marked)
